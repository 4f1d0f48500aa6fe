#pragma once

#include <cstdint>
#include <string>

#include "absl/time/time.h"
#include "transcode/v1/service.pb.h"

namespace transcoded::cli {

// A line shorter than `columns`: a bar when the length is known, frames/s, speed and time left.
std::string ProgressLine(const transcode::v1::Progress& progress, int columns);

// One line on stderr that is drawn over and over. Not thread-safe.
class ProgressBar {
 public:
  // Whether stderr is a terminal that can redraw a line.
  static bool IsPossible();

  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  // Erases the line.
  ~ProgressBar();

  void Show(const transcode::v1::Progress& progress);

  // Shown only until the work starts; a live upload goes on beside it.
  void ShowUpload(int64_t sent, int64_t total);

 private:
  void Draw(const std::string& line);

  absl::Time drawn_at_ = absl::InfinitePast();
  bool working_ = false;
};

}  // namespace transcoded::cli

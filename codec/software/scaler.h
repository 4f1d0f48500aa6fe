#pragma once

#include <memory>
#include <optional>

#include "codec/media/ffmpeg.h"
#include "codec/pixel/resample_filter.h"
#include "codec/stage/picture.h"

extern "C" {
#include <libswscale/swscale.h>
}

namespace transcoded::software {

// Scales and reformats host pictures with swscale. YCbCr keeps its range and its
// matrix; RGB becomes limited-range BT.709, and is made from limited-range BT.601.
class Scaler {
 public:
  // The result is the same with any number of threads.
  explicit Scaler(int threads = 1) : threads_(threads) {}

  void set_interpolation(pixel::Interpolation interpolation) { interpolation_ = interpolation; }

  absl::Status Scale(const stage::Picture& source, const stage::Picture& target);
  // From a picture of any format.
  absl::Status Scale(const AVFrame& source, const stage::Picture& target);

 private:
  struct Setup {
    AVPixelFormat source_format;
    plan::Size source_size;
    AVPixelFormat target_format;
    plan::Size target_size;
    pixel::Interpolation interpolation;
    bool operator==(const Setup&) const = default;
  };

  int ThreadsFor(const Setup& setup) const;
  absl::Status Prepare(const Setup& setup);

  int threads_;
  pixel::Interpolation interpolation_ = pixel::Interpolation::kLanczos;
  std::optional<Setup> setup_;
  std::unique_ptr<SwsContext, media::FreeByValue<sws_freeContext>> context_;
};

}  // namespace transcoded::software

#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "codec/media/subtitle_converter.h"

namespace transcoded::media {

struct Cue {
  int64_t begin = 0;
  int64_t end = 0;
  CueLines lines;
};

// MP4 shows one cue at a time. This cuts cues wherever one begins or ends, and gives each interval
// the lines of all that are on screen, the earliest first. Used by one thread.
class CueFlattener {
 public:
  using Sink = std::function<absl::Status(Cue)>;

  explicit CueFlattener(Sink sink) : sink_(std::move(sink)) {}

  // Cues should come in the order of their beginnings; one that is late loses its start.
  absl::Status Add(Cue cue);
  // Passes on the intervals that end by then, as no more cues will begin before that.
  absl::Status AdvanceTo(int64_t time);

  // Cues that came too late, or among too many, to be shown at all.
  int64_t lost_cues() const { return lost_cues_; }

 private:
  absl::Status EmitUntil(int64_t end);

  Sink sink_;
  std::vector<Cue> shown_;
  // All before this has been passed on.
  int64_t position_ = 0;
  int64_t lost_cues_ = 0;
};

}  // namespace transcoded::media

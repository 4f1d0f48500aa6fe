#pragma once

// What is found by reading a job's whole input, once, before its parts are made.

#include <cstdint>
#include <optional>
#include <vector>

#include "codec/plan/geometry.h"
#include "codec/plan/units.h"

namespace transcoded::plan {

// Lets a task begin in the middle of a transport stream, which has no index of its own, and whose
// clock may wrap or leap. Stamps and times are in its ticks of 90 kHz, and positions in bytes.
struct TsIndex {
  // From `position` on, the track's timestamp `stamp` stands for `time` on a clock that never wraps
  // or leaps, and its other timestamps keep their distance from that.
  struct ClockAnchor {
    int track = 0;
    int64_t position = 0;
    int64_t stamp = 0;
    int64_t time = 0;
  };

  struct Keyframe {
    int64_t position = 0;
    int64_t time = 0;
  };

  // By track and then by position. Each of the programme's audio and video tracks has one or more.
  std::vector<ClockAnchor> anchors;
  // In order. A long input has only some of its keyframes here.
  std::vector<Keyframe> keyframes;
  Micros duration{0};
  int leaps = 0;
};

struct Analysis {
  std::optional<TsIndex> index;
  // As in a Request, which is how it reaches the tasks.
  std::optional<Rect> picture;
};

}  // namespace transcoded::plan

#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <queue>
#include <vector>

#include "codec/plan/plan.h"

namespace transcoded::stage {

// Makes up decoding times. Packet n takes the time of picture n - delay, which is never later than
// its own whatever the frame rate does; the first few are extrapolated.
class DecodeTimes {
 public:
  DecodeTimes(const plan::EncoderSettings& settings, int reorder_delay)
      : frame_ticks_(std::max<int64_t>(
            1, av_rescale_q(1, av_inv_q(settings.frame_rate), settings.time_base))),
        extrapolated_(reorder_delay) {}
  // Extrapolates in steps from `first`, not back from the first picture's time.
  DecodeTimes(int64_t first, int64_t step, int reorder_delay)
      : frame_ticks_(step), extrapolated_(0) {
    for (int packet = 0; packet < reorder_delay; ++packet)
      times_.push(av_sat_add64(first, packet * step));
  }

  // Pictures may come in the order of showing, or of decoding.
  void Add(int64_t pts) {
    for (; extrapolated_ > 0; --extrapolated_) times_.push(pts - extrapolated_ * frame_ticks_);
    times_.push(pts);
  }

  // At most once for each Add.
  int64_t Next() {
    const int64_t earliest = times_.top();
    times_.pop();
    return earliest;
  }

 private:
  int64_t frame_ticks_;
  int extrapolated_;
  std::priority_queue<int64_t, std::vector<int64_t>, std::greater<>> times_;
};

}  // namespace transcoded::stage

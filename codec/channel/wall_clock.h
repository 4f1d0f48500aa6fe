#pragma once

#include <algorithm>
#include <optional>

#include "absl/time/clock.h"
#include "base/mutex.h"
#include "codec/channel/real_time_detector.h"

namespace transcoded::channel {

// Relates a channel's clock to the wall clock, by when its packets arrive. The packet that was
// least delayed lately decides, so it follows a source whose clock drifts. Thread-safe.
class WallClock {
 public:
  // A new connection: `time` arrived at that moment on the steady clock.
  void Restart(Micros time, Micros arrived) {
    const MutexLock lock(mutex_);
    zero_ = earlier_zero_ = arrived - time;
    window_end_ = arrived + kWindow;
  }

  void Note(Micros time, Micros arrived) {
    const MutexLock lock(mutex_);
    if (arrived >= window_end_) {
      earlier_zero_ = std::exchange(zero_, arrived - time);
      window_end_ = arrived + kWindow;
    }
    zero_ = std::min(zero_, arrived - time);
  }

  // On the steady clock: when the channel's was zero.
  Micros zero() const {
    const MutexLock lock(mutex_);
    return std::min(zero_, earlier_zero_);
  }

  absl::Time TimeOfDay(Micros time) const {
    return absl::Now() + absl::FromChrono(zero() + time - SteadyMicros());
  }

 private:
  static constexpr Micros kWindow = std::chrono::seconds(15);

  mutable Mutex mutex_;
  // As this window and the one before it show it.
  Micros zero_ GUARDED_BY(mutex_){0};
  Micros earlier_zero_ GUARDED_BY(mutex_){0};
  Micros window_end_ GUARDED_BY(mutex_){0};
};

}  // namespace transcoded::channel

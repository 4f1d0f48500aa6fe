#pragma once

#include <algorithm>
#include <chrono>
#include <optional>

#include "codec/plan/units.h"

namespace transcoded::channel {

inline Micros SteadyMicros() {
  return std::chrono::duration_cast<Micros>(std::chrono::steady_clock::now().time_since_epoch());
}

// Tells a source that plays in real time, whose frames must be dropped when they cannot be kept up
// with, from a faster one, which can wait. Pure.
class RealTimeDetector {
 public:
  // A picture with this time has come. `waited` is how long the source took over it, without the
  // time for which it was held back.
  void Note(Micros media, Micros waited, Micros now) {
    // One long pause, as between two bursts of a file, shows nothing.
    waited_ += std::min(waited, std::max(kLongestWait, media - last_));
    last_ = media;
    if (!window_) window_ = media;
    if (const Micros span = media - *window_; span >= kWindow) {
      if (waited_ * 5 >= span * 4) lag_ = std::min(lag_.value_or(now - media), now - media);
      window_ = media;
      waited_ = Micros(0);
    }
    // Catching up after a stall is no proof of speed, but getting ahead of the clock is.
    if (lag_ && now - media < *lag_ - kWindow) lag_.reset();
  }

  bool real_time() const { return lag_.has_value(); }

 private:
  static constexpr Micros kWindow = std::chrono::seconds(2);
  static constexpr Micros kLongestWait = std::chrono::seconds(1);

  // Where the present window began, on the media's clock.
  std::optional<Micros> window_;
  Micros last_{0};
  Micros waited_{0};
  // From the media's clock to the steady one, at its least while the source kept real time.
  std::optional<Micros> lag_;
};

}  // namespace transcoded::channel

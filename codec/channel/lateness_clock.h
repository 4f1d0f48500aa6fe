#pragma once

#include <algorithm>
#include <chrono>
#include <optional>

#include "codec/plan/units.h"

namespace transcoded::channel {

// Says how late each picture of a real-time source is. A picture is due when it arrives, but a
// backlog that a restart or a burst has left only needs to be worked off steadily. Pure.
class LatenessClock {
 public:
  // A task has started afresh. The time that took is not held against the pictures, but they stay
  // as late as they were.
  void Restart() { last_.reset(); }

  // Takes the pictures in decoding order. `arrived` and `now` are on the steady clock.
  Micros Measure(Micros time, Micros arrived, Micros now) {
    const Micros paced = last_ ? last_->due + Allowance(time - last_->time) : now - lateness_;
    if (!last_) backlog_ = std::clamp(paced - arrived, Micros(0), kLongestBacklog);
    // Being ahead earns no credit, or a fast source would excuse any later overload.
    const Micros due =
        std::min(now, std::clamp(paced, arrived, arrived + backlog_ + kLongestBurst));
    backlog_ = std::clamp(due - arrived, Micros(0), backlog_);
    last_ = {time, due};
    return lateness_ = now - due;
  }

 private:
  struct Picture {
    Micros time;
    Micros due;
  };

  // These two bound the delay, however fast a source is and however often the tasks start.
  static constexpr Micros kLongestBacklog = std::chrono::seconds(20);
  static constexpr Micros kLongestBurst = std::chrono::seconds(3);

  // So a backlog is gone after three times its length, at the latest.
  static Micros Allowance(Micros played) { return std::max(played, Micros(0)) * 3 / 4; }

  std::optional<Picture> last_;
  // What remains of the last restart's.
  Micros backlog_{0};
  Micros lateness_{0};
};

}  // namespace transcoded::channel

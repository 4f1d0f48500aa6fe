#pragma once

#include <algorithm>
#include <optional>

#include "codec/plan/units.h"

namespace transcoded::channel {

// Says how late each picture of a real-time source is. A picture is due when it arrives, but a
// backlog that a restart or a burst has left only needs to be worked off steadily. Pure.
class LatenessClock {
 public:
  // A task has started afresh. The time that took is not held against the pictures.
  void Restart() { last_.reset(); }

  // Takes the pictures in decoding order. `arrived` and `now` are on the steady clock.
  Micros Measure(Micros time, Micros arrived, Micros now) {
    const Micros paced = last_ ? last_->due + Allowance(time - last_->time) : now;
    // Being ahead earns no credit, or a fast source would excuse any later overload.
    const Micros due = std::min(now, std::max(arrived, paced));
    last_ = {time, due};
    return now - due;
  }

 private:
  struct Picture {
    Micros time;
    Micros due;
  };

  // So a backlog is gone after three times its length, at the latest.
  static Micros Allowance(Micros played) { return std::max(played, Micros(0)) * 3 / 4; }

  std::optional<Picture> last_;
};

}  // namespace transcoded::channel

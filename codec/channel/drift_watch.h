#pragma once

#include <algorithm>
#include <optional>

#include "absl/time/time.h"
#include "codec/plan/units.h"

namespace transcoded::channel {

// Keeps a playlist's dates near the wall clock, from which a source's clock drifts by seconds a
// day. Each `zero` is the time of day at which the channel's clock was zero, as it seems now. Pure.
class DriftWatch {
 public:
  enum class Verdict {
    kWrite,
    // The playlist is ahead, and its periods may not overlap. So it must leave something out.
    kSkip,
    // Mark a discontinuity, and tell the time again.
    kResume,
  };

  DriftWatch(absl::Time zero, Micros time) : zero_(zero), skipped_at_(time) {}

  // The playlist was told the time again. It takes only a later one.
  void Told(absl::Time zero) { zero_ = std::max(zero_, zero); }

  // Holds until the next keyframe.
  Verdict AtKeyframe(Micros time, absl::Time zero) {
    const Micros lead = absl::ToChronoMicroseconds(zero_ - zero);
    if (skipping_) {
      if (time - skipped_at_ < std::min(lead, kLongestSkip)) return Verdict::kSkip;
      skipping_ = false;
      zero_ -= absl::FromChrono(time - skipped_at_);
      return Verdict::kResume;
    }
    if (lead <= -kLongestDrift) return Verdict::kResume;
    if (lead < kLongestDrift || time - skipped_at_ < kBetweenSkips) return Verdict::kWrite;
    skipping_ = true;
    skipped_at_ = time;
    return Verdict::kSkip;
  }

 private:
  static constexpr Micros kLongestDrift = std::chrono::seconds(3);
  // These keep most of a sender that is much too fast.
  static constexpr Micros kLongestSkip = std::chrono::seconds(6);
  static constexpr Micros kBetweenSkips = std::chrono::minutes(10);

  // As the playlist has it.
  absl::Time zero_;
  Micros skipped_at_;
  bool skipping_ = false;
};

}  // namespace transcoded::channel

#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "codec/plan/units.h"

namespace transcoded::pipeline {

// Each file may have rounded its times to milliseconds, and so may each one's first frame.
inline constexpr Micros kPairingSlack = std::chrono::milliseconds(2);
// One video may go on for so long after the other.
inline constexpr Micros kLongestOverhang = std::chrono::milliseconds(500);

// What the times of a video and of its reference say of how their frames belong together.
class PairTiming {
 public:
  struct Video {
    AVRational stated_rate{25, 1};
    // When each frame is shown, in order and counted from its input's start. Empty if unknown.
    std::vector<Micros> times;
  };

  PairTiming(Video video, Video reference);

  // How long the video's frames usually last.
  Micros step() const { return step_; }
  Micros reference_step() const { return reference_step_; }
  bool HasSameRate() const;
  bool same_count() const { return same_count_; }

  // Where both have as many frames: when the reference frame with the same number begins, on the
  // clock of the video whose frame begins at `time`.
  std::optional<Micros> ByOrder(Micros time) const;
  // That, if the two times differ only by rounding or by the speed; else `time` itself.
  Micros Restore(Micros time) const;

  // Whether they have as many frames, but some so far apart that no look at the neighbours would
  // bring them together. Then either their order is right, or their times are.
  bool DriftsApart() const;

  // How far a change of rate may have moved the pictures by itself.
  Micros MovedByRate() const;

  // A shift leads from the video's time to the reference's. A tool may have dropped the first
  // frames, or repeated one from where the sound begins; these shifts would mend that, likeliest
  // first.
  std::vector<Micros> OtherShifts(Micros by_first_frames, Micros by_pictures) const;

 private:
  // How much later the reference has the frame with that number, beyond what the first frames say.
  Micros DriftOf(size_t frame) const;

  std::vector<Micros> times_;
  std::vector<Micros> reference_times_;
  Micros step_;
  Micros reference_step_;
  bool same_count_;
  bool both_even_;
};

}  // namespace transcoded::pipeline

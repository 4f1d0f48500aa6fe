#pragma once

#include <optional>

#include "codec/plan/units.h"
#include "codec/stage/frame.h"

namespace transcoded {

// Keeps the frames from zero up to the end, each at its own time; or, at a constant rate, gives for
// each instant the frame that is shown then. Captions of frames passed over go with the next one.
class FrameSelector {
 public:
  FrameSelector(AVRational time_base, std::optional<Micros> end, std::optional<AVRational> rate,
                FrameSink sink);

  // Frames come in order, with their durations.
  absl::Status Push(Frame frame);
  absl::Status Flush();

  bool IsComplete() const { return complete_; }

 private:
  int64_t TimeOfInstant(int64_t instant) const;
  // Gives the held frame for every instant before `until`.
  absl::Status RepeatHeld(int64_t until);
  absl::Status Emit(Frame frame, int64_t pts, int64_t duration);

  AVRational time_base_;
  // Containers round times to a millisecond, so a frame this near a boundary is on it.
  int64_t slack_;
  int64_t end_;
  std::optional<AVRational> rate_;
  FrameSink sink_;
  std::optional<Frame> held_;
  int64_t next_instant_ = 0;
  Captions captions_;
  bool complete_ = false;
};

}  // namespace transcoded

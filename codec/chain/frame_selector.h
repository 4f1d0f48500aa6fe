#pragma once

#include <optional>

#include "codec/chain/filter.h"
#include "codec/plan/plan.h"

namespace transcoded::chain {

struct Selection {
  AVRational time_base{};
  // Unset is from zero; at a constant rate, from the instant of the first frame if that is later.
  std::optional<int64_t> begin;
  std::optional<int64_t> end;
  std::optional<AVRational> rate;
  // Set for a segment, which must have a picture from its beginning: where its first frame is more
  // than this late, the one before is shown until then, or else that first one.
  std::optional<int64_t> longest_blank;
  // With a rate: these are the instants instead. Without an end, the last frame is given for all
  // of them that are left.
  std::optional<plan::FrameSpread> spread;
  // For clips by shot: the frames that the detector sees. For a part, they reach beyond its own.
  std::optional<int64_t> examined_begin;
  std::optional<int64_t> examined_end;
};

// Keeps the frames in a range, each at its own time; or, at a constant rate, gives for each instant
// the frame that is shown then. The captions of a frame that is passed over go with the next one,
// as does the beginning of a shot.
class FrameSelector final : public Filter {
 public:
  FrameSelector(const Selection& selection, stage::FrameSink sink);

  absl::Status Push(stage::Frame frame) override;
  absl::Status Flush() override;

  bool IsComplete() const { return complete_; }
  // At a constant rate: whether a frame shown over this time would be selected.
  bool HasInstantIn(int64_t from, int64_t until) const;

 private:
  int64_t SpreadLength() const;
  int64_t TimeOfInstant(int64_t instant) const;
  int64_t FirstInstantFrom(int64_t time) const;
  absl::Status EmitHeld(int64_t shown_until);
  // Gives the held frame for every instant before `until`.
  absl::Status RepeatHeld(int64_t until);
  absl::Status Emit(stage::Frame frame, int64_t pts, int64_t duration);

  Selection selection_;
  int64_t slack_;
  // With the slack taken off.
  int64_t begin_;
  int64_t end_;
  stage::FrameSink sink_;
  std::optional<stage::Frame> held_;
  int64_t next_instant_;
  media::Captions captions_;
  bool begins_shot_ = false;
  bool pushed_ = false;
  bool complete_ = false;
};

}  // namespace transcoded::chain

#pragma once

#include <optional>
#include <span>

#include "codec/media/demuxer.h"
#include "codec/plan/plan.h"

namespace transcoded::pipeline {

// The frames of one video part. Times are the output's; unset is the very beginning, or the very
// end.
struct PartRange {
  // That of the decoded frames.
  AVRational time_base{1, 1};
  // Where decoding begins.
  std::optional<int64_t> keyframe;
  std::optional<int64_t> begin;
  std::optional<int64_t> end;
  bool ends_at_keyframe = false;
  // For a segment on demand, which cannot fall back on a whole task. It does what it can with any
  // input, and never fails with kCannotSplit.
  bool stands_alone = false;
  // It decodes past its end, for as long as its outputs ask.
  bool looks_ahead = false;

  Micros BeginTime() const { return ToMicros(begin.value_or(0), time_base); }
  // How long before that its frames must be decoded.
  Micros LeadFor(const plan::VideoInfo& video) const;
};

// Whether a packet that is marked as a keyframe only begins to refresh the picture.
absl::StatusOr<bool> RefreshesGradually(const AVStream& stream, const AVPacket& keyframe);

// Moves each of two output times back to a cut, and a demuxer that has not yet been read to where
// decoding must begin. Any demuxer of the same input finds the same cuts. Zero is the very
// beginning, and the very end.
absl::StatusOr<PartRange> SeekToPart(media::Demuxer& demuxer, std::span<const plan::Plan> plans,
                                     Micros begin, Micros end);

// For a range within a part, which may begin at any frame: moves to the keyframe before `from`.
absl::Status SeekToStretch(media::Demuxer& demuxer, const plan::Plan& plan, Micros from,
                           PartRange& range);

// Follows a part's packets. A part cannot repair the clock, as its neighbours would not know; so
// anything but a steady one fails with kCannotSplit.
class PartGuard {
 public:
  PartGuard(const PartRange& range, const plan::Plan& plan, const plan::VideoPlan& video);

  // The output time of one of the input's timestamps.
  int64_t TimeOf(int64_t stamp) const;

  // After this the packet is to be decoded, unless the part is complete.
  absl::Status AdmitPacket(const AVPacket& packet);
  absl::Status AdmitFrame(int64_t time, bool damaged);
  bool IsComplete() const { return complete_; }
  // `every_frame` says that none was skipped on purpose.
  absl::Status Finish(bool every_frame) const;

 private:
  PartRange range_;
  AVRational input_time_base_;
  AVRational time_base_;
  int64_t origin_;
  // No frame from here on is wanted.
  int64_t limit_;
  std::optional<int64_t> latest_packet_;
  std::optional<int64_t> last_frame_;
  // The first keyframe at or after the limit. Pictures shown before it may still follow it.
  std::optional<int64_t> closing_keyframe_;
  bool saw_first_frame_ = false;
  bool complete_ = false;
};

}  // namespace transcoded::pipeline

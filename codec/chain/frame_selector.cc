#include "codec/chain/frame_selector.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"

namespace transcoded::chain {
namespace {

constexpr Micros kLongestBlankStart = std::chrono::seconds(1);
// A last picture that is held for longer is not merely making up for rounding.
constexpr Micros kLongestUsualHold = std::chrono::milliseconds(500);
// At a much lower frame rate captions cannot keep up; old ones then give way.
constexpr size_t kMostWaitingCaptionBytes = 64 * media::kMostCaptionBytesInAFrame;

}  // namespace

FrameSelector::FrameSelector(const Selection& selection, stage::FrameSink sink)
    : selection_(selection),
      slack_(ToTicks(kRoundingSlack, selection.time_base)),
      begin_(selection.begin.value_or(0) - slack_),
      end_(selection.end ? std::max<int64_t>(*selection.end - slack_, 1) : INT64_MAX),
      sink_(std::move(sink)),
      next_instant_(FirstInstantFrom(begin_)) {}

int64_t FrameSelector::SpreadLength() const {
  return selection_.spread ? ToTicks(selection_.spread->length, selection_.time_base) : INT64_MAX;
}

int64_t FrameSelector::TimeOfInstant(int64_t instant) const {
  if (const std::optional<plan::FrameSpread>& spread = selection_.spread) {
    return instant < spread->count
               ? av_rescale(2 * instant + 1, SpreadLength(), int64_t{2} * spread->count)
               : INT64_MAX;
  }
  return av_rescale_q(instant, av_inv_q(selection_.rate.value_or(AVRational{1, 1})),
                      selection_.time_base);
}

int64_t FrameSelector::FirstInstantFrom(int64_t time) const {
  if (!selection_.rate || time <= 0) return 0;
  const int64_t nearest =
      selection_.spread
          ? av_rescale_rnd(time, selection_.spread->count, SpreadLength(), AV_ROUND_DOWN)
          : av_rescale_q(time, selection_.time_base, av_inv_q(*selection_.rate));
  return TimeOfInstant(nearest) < time ? nearest + 1 : nearest;
}

bool FrameSelector::HasInstantIn(int64_t from, int64_t until) const {
  return TimeOfInstant(FirstInstantFrom(std::max(from - slack_, begin_))) <
         std::min(until - slack_, end_);
}

absl::Status FrameSelector::Push(stage::Frame frame) {
  const stage::FrameInfo& info = frame.info();
  const int64_t pts = info.pts;
  if (held_) RETURN_IF_ERROR(EmitHeld(pts));
  // A presentation may open with a blank, but a later segment may not.
  if (selection_.longest_blank && !selection_.rate && !pushed_ && pts >= begin_ &&
      (begin_ > 0 || pts >= end_)) {
    held_ = frame.Share();
    RETURN_IF_ERROR(EmitHeld(pts));
  }
  pushed_ = true;
  if (!held_ && !selection_.begin) {
    next_instant_ = std::max<int64_t>(FirstInstantFrom(pts + slack_ + 1) - 1, 0);
  }
  // A video that starts after the only instant wanted still has a picture for it.
  const bool stands_in =
      selection_.rate && (selection_.begin == 0 || selection_.longest_blank) && !held_;
  complete_ = complete_ || (pts >= end_ && !stands_in);
  if (complete_) return absl::OkStatus();

  const bool begun = pts >= begin_;
  if (begun) captions_.insert(captions_.end(), info.captions.begin(), info.captions.end());
  begins_shot_ = begins_shot_ || (begun && info.begins_shot);
  if (captions_.size() > kMostWaitingCaptionBytes) {
    captions_.erase(captions_.begin(), captions_.end() - kMostWaitingCaptionBytes);
  }
  if (selection_.rate || (!begun && (!selection_.begin || selection_.longest_blank))) {
    held_ = std::move(frame);
    return absl::OkStatus();
  }
  const int64_t duration = info.duration;
  return begun ? Emit(std::move(frame), std::max<int64_t>(pts, 0), duration) : absl::OkStatus();
}

absl::Status FrameSelector::Flush() {
  if (!held_) return absl::OkStatus();
  const int64_t shown_until = held_->info().pts + held_->info().duration;
  if (selection_.spread && !selection_.end) {
    stage::FrameInfo& last = held_->info();
    RETURN_IF_ERROR(RepeatHeld(shown_until + ToTicks(kLongestUsualHold, selection_.time_base)));
    last.stands_in = true;
    return RepeatHeld(INT64_MAX);
  }
  if (!selection_.longest_blank) return EmitHeld(shown_until);
  return EmitHeld(selection_.end.value_or(
      std::max(shown_until, selection_.begin.value_or(0) + *selection_.longest_blank + 1)));
}

absl::Status FrameSelector::EmitHeld(int64_t shown_until) {
  if (selection_.rate) return RepeatHeld(shown_until - slack_);
  // A start within a slide, or a pause of a screen recording, opens with that picture.
  std::optional<stage::Frame> earlier = std::exchange(held_, std::nullopt);
  const int64_t begin = selection_.begin.value_or(0);
  const int64_t longest_blank =
      selection_.longest_blank.value_or(ToTicks(kLongestBlankStart, selection_.time_base));
  const bool only_picture = selection_.longest_blank && shown_until >= end_;
  if (!earlier || (shown_until - begin <= longest_blank && !only_picture)) return absl::OkStatus();
  return Emit(*std::move(earlier), begin, std::min(shown_until, end_) - begin);
}

absl::Status FrameSelector::RepeatHeld(int64_t until) {
  for (; held_ && TimeOfInstant(next_instant_) < std::min(until, end_); ++next_instant_) {
    const int64_t time = TimeOfInstant(next_instant_);
    const int64_t next = std::min(TimeOfInstant(next_instant_ + 1), SpreadLength());
    RETURN_IF_ERROR(Emit(held_->Share(), time, next - time));
  }
  complete_ = complete_ || TimeOfInstant(next_instant_) >= end_;
  return absl::OkStatus();
}

absl::Status FrameSelector::Emit(stage::Frame frame, int64_t pts, int64_t duration) {
  stage::FrameInfo& info = frame.info();
  info.source_pts = std::exchange(info.pts, pts);
  info.duration = duration;
  info.begins_shot = std::exchange(begins_shot_, false);
  const auto rest =
      captions_.begin() + std::min(captions_.size(), media::kMostCaptionBytesInAFrame);
  info.captions.assign(captions_.begin(), rest);
  captions_.erase(captions_.begin(), rest);
  return sink_(std::move(frame));
}

}  // namespace transcoded::chain

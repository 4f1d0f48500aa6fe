#include "codec/pipeline/frame_selector.h"

#include <algorithm>

#include "base/status_macros.h"

namespace transcoded {
namespace {

constexpr Micros kSlack(600);
// At a much lower frame rate captions cannot keep up; old ones then give way.
constexpr size_t kMostWaitingCaptionBytes = 64 * kMostCaptionBytesInAFrame;

}  // namespace

FrameSelector::FrameSelector(AVRational time_base, std::optional<Micros> end,
                             std::optional<AVRational> rate, FrameSink sink)
    : time_base_(time_base),
      slack_(ToTicks(kSlack, time_base)),
      end_(end ? std::max<int64_t>(ToTicks(*end, time_base) - slack_, 1) : INT64_MAX),
      rate_(rate),
      sink_(std::move(sink)) {}

int64_t FrameSelector::TimeOfInstant(int64_t instant) const {
  return av_rescale_q(instant, av_inv_q(rate_.value_or(AVRational{1, 1})), time_base_);
}

absl::Status FrameSelector::Push(Frame frame) {
  const FrameInfo& info = frame.info();
  const int64_t pts = info.pts;
  if (rate_ && held_) RETURN_IF_ERROR(RepeatHeld(pts - slack_));
  if (rate_ && !held_ && pts > 0) {
    next_instant_ = av_rescale_q_rnd(pts + slack_, time_base_, av_inv_q(*rate_), AV_ROUND_DOWN);
  }
  complete_ = complete_ || pts >= end_;
  if (complete_) return absl::OkStatus();

  const bool begun = pts >= -slack_;
  if (begun) captions_.insert(captions_.end(), info.captions.begin(), info.captions.end());
  if (captions_.size() > kMostWaitingCaptionBytes) {
    captions_.erase(captions_.begin(), captions_.end() - kMostWaitingCaptionBytes);
  }
  if (rate_) {
    held_ = std::move(frame);
    return absl::OkStatus();
  }
  const int64_t duration = info.duration;
  return begun ? Emit(std::move(frame), std::max<int64_t>(pts, 0), duration) : absl::OkStatus();
}

absl::Status FrameSelector::Flush() {
  if (!held_) return absl::OkStatus();
  return RepeatHeld(held_->info().pts + held_->info().duration - slack_);
}

absl::Status FrameSelector::RepeatHeld(int64_t until) {
  for (; held_ && TimeOfInstant(next_instant_) < std::min(until, end_); ++next_instant_) {
    const int64_t time = TimeOfInstant(next_instant_);
    RETURN_IF_ERROR(Emit(held_->Share(), time, TimeOfInstant(next_instant_ + 1) - time));
  }
  complete_ = complete_ || TimeOfInstant(next_instant_) >= end_;
  return absl::OkStatus();
}

absl::Status FrameSelector::Emit(Frame frame, int64_t pts, int64_t duration) {
  FrameInfo& info = frame.info();
  info.pts = pts;
  info.duration = duration;
  const auto rest = captions_.begin() + std::min(captions_.size(), kMostCaptionBytesInAFrame);
  info.captions.assign(captions_.begin(), rest);
  captions_.erase(captions_.begin(), rest);
  return sink_(std::move(frame));
}

}  // namespace transcoded

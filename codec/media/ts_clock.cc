#include "codec/media/ts_clock.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "base/errors.h"
#include "base/status_macros.h"
#include "codec/media/clock.h"

namespace transcoded::media {
namespace {

// Well within the half of the clock's period over which TsDistance is right.
constexpr Micros kAnchorSpacing = std::chrono::hours(6);
// An encoder's padding, which may overlap what follows a leap, and is then left out.
constexpr Micros kAudioPadding = std::chrono::milliseconds(50);
// The index travels in one message with each task.
constexpr size_t kMostAnchors = 1024;
constexpr size_t kMostKeyframes = 2048;

int64_t TsTicks(Micros time) { return ToTicks(time, kTsTimeBase); }

}  // namespace

absl::Status TsClock::Add(int number, const Unit& unit) {
  Track& track = tracks_[number];
  const bool first = track.spans.empty();
  const bool video = number == video_track_;
  if (first) track.last_dts = track.last.dts = TsTicks(start_);
  const int64_t step = TsDistance(track.last.dts, unit.dts);
  const int64_t dts = track.last_dts + step;
  const bool leaps = first || step < -TsTicks(kLongestStepBack) || step >= TsTicks(kLongestPause);
  if (video && !leaps && step <= 0)
    return Error(kCannotSplit, "the video's timestamps need repair");
  if (first) RETURN_IF_ERROR(CheckStartsInStep(number, dts));
  if (leaps) track.spans.emplace_back();
  if (leaps || dts - track.anchors.back().time > TsTicks(kAnchorSpacing)) {
    if (track.anchors.size() == kMostAnchors) return Error(kCannotSplit, "the clock keeps leaping");
    track.anchors.push_back({track.spans.size() - 1, unit.position, unit.dts, dts});
  }

  // A unit is taken to last as long as the one before, or for audio as long for each byte.
  int64_t duration = leaps ? 0 : std::max<int64_t>(step, 0);
  if (video) video_played_ += duration;
  if (!video && unit.bytes < track.last.bytes) duration = duration * unit.bytes / track.last.bytes;
  const int64_t pts = dts + TsDistance(unit.dts, unit.pts);
  Span& span = track.spans.back();
  span.begin = std::min(span.begin, pts);
  if (pts >= span.latest) span = {span.begin, pts, pts + duration};
  track.last = unit;
  track.last_dts = dts;
  return absl::OkStatus();
}

// A track may start late, but only a whole task can bring one from another clock into step.
absl::Status TsClock::CheckStartsInStep(int number, int64_t dts) const {
  const auto is_near = [dts](int64_t other) {
    return std::abs(dts - other) < TsTicks(kLongestPause);
  };
  bool in_step = tracks_.size() > 1 || is_near(TsTicks(start_));
  for (const auto& [other, track] : tracks_) {
    const bool with_video = (number == video_track_) != (other == video_track_);
    if (with_video) in_step = in_step && is_near(track.last_dts);
  }
  return in_step ? absl::OkStatus() : Error(kCannotSplit, "the tracks start on different clocks");
}

void TsClock::MarkKeyframe() {
  const Track& video = tracks_[video_track_];
  keyframes_.push_back({.span = video.spans.size() - 1,
                        .position = video.last.position,
                        .time = video.last_dts + TsDistance(video.last.dts, video.last.pts)});
}

// The video goes on without a break, unless audio would be lost by that. Every track moves alike,
// and so stays in step.
absl::StatusOr<std::vector<int64_t>> TsClock::SpanOffsets() const {
  const std::vector<Span>& video = tracks_.at(video_track_).spans;
  std::vector<int64_t> steps(video.size(), INT64_MIN);
  for (const auto& [number, track] : tracks_) {
    const std::vector<Span>& spans = track.spans;
    bool together = spans.size() == video.size();
    for (size_t i = 1; together && i < spans.size(); ++i) {
      together = std::abs(spans[i].begin - video[i].begin) < TsTicks(kLongestPause);
      const int64_t padding = number == video_track_ ? 0 : TsTicks(kAudioPadding);
      steps[i] = std::max(steps[i], spans[i - 1].end - padding - spans[i].begin);
    }
    if (!together) return Error(kCannotSplit, "the tracks' clocks do not leap together");
  }
  steps.front() = 0;
  std::partial_sum(steps.begin(), steps.end(), steps.begin());
  return steps;
}

absl::StatusOr<plan::TsIndex> TsClock::Finish() const {
  if (keyframes_.empty()) return Error(kCannotSplit, "the video has no true keyframes");
  ASSIGN_OR_RETURN(const std::vector<int64_t> offsets, SpanOffsets());
  plan::TsIndex index{.leaps = static_cast<int>(offsets.size()) - 1};
  for (const auto& [number, track] : tracks_) {
    for (const Mark& mark : track.anchors) {
      index.anchors.push_back({number, mark.position, mark.stamp, mark.time + offsets[mark.span]});
    }
    const Micros end = ToMicros(track.spans.back().end + offsets.back(), kTsTimeBase);
    index.duration = std::max(index.duration, end - start_);
  }
  if (index.anchors.size() > kMostAnchors) return Error(kCannotSplit, "the clock keeps leaping");
  const size_t stride = (keyframes_.size() + kMostKeyframes - 1) / kMostKeyframes;
  for (size_t i = 0; i < keyframes_.size(); i += stride) {
    const Mark& mark = keyframes_[i];
    index.keyframes.push_back({mark.position, mark.time + offsets[mark.span]});
  }
  return index;
}

void MoveToSteadyClock(const plan::TsIndex& index, int video_track, int64_t position,
                       AVPacket& packet) {
  using Anchor = plan::TsIndex::ClockAnchor;
  auto own = std::ranges::equal_range(index.anchors, packet.stream_index, {}, &Anchor::track);
  if (own.empty()) own = std::ranges::equal_range(index.anchors, video_track, {}, &Anchor::track);
  if (own.empty()) return;
  const Anchor& anchor = *std::prev(
      std::ranges::upper_bound(own.begin() + 1, own.end(), position, {}, &Anchor::position));
  for (int64_t* stamp : {&packet.pts, &packet.dts}) {
    if (*stamp != AV_NOPTS_VALUE) *stamp = anchor.time + TsDistance(anchor.stamp, *stamp);
  }
}

}  // namespace transcoded::media

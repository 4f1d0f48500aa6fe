#include "codec/pipeline/part_range.h"

#include <algorithm>
#include <cstdlib>

#include "base/shot_limits.h"
#include "base/status_macros.h"
#include "codec/media/bitstream.h"
#include "codec/media/clock.h"
#include "codec/media/packet_filter.h"
#include "codec/plan/part_plan.h"

namespace transcoded::pipeline {
namespace {

constexpr Micros kEarliestCut = std::chrono::milliseconds(2);

absl::Status Unsteady() { return Error(kCannotSplit, "the video's timestamps need repair"); }

int64_t OutputTime(int64_t stamp, AVRational from, AVRational to, int64_t origin) {
  return av_sat_add64(av_rescale_q(stamp, from, to), origin);
}

// To the keyframe at or before an output time. Returns that keyframe's time.
absl::StatusOr<int64_t> SeekToKeyframe(media::Demuxer& demuxer, const plan::Plan& plan,
                                       const plan::VideoPlan& video, Micros time) {
  const AVStream& stream = demuxer.stream(video.source.track);
  RETURN_IF_ERROR(demuxer.SeekBefore(stream.index, plan.origin + time, Micros(0)));
  ASSIGN_OR_RETURN(const AVPacket* keyframe, demuxer.PeekKeyframe(stream.index));
  if (keyframe == nullptr || keyframe->pts == AV_NOPTS_VALUE ||
      ToMicros(keyframe->pts, stream.time_base) > plan.origin + time) {
    return Error(kCannotSplit, "the input's index leads to no keyframe");
  }
  ASSIGN_OR_RETURN(const bool gradual, RefreshesGradually(stream, *keyframe));
  if (gradual)
    return Error(kCannotSplit, "the video refreshes gradually, and has no true keyframes");
  return OutputTime(keyframe->pts, stream.time_base, video.decoded_time_base,
                    ToTicks(-plan.origin, video.decoded_time_base));
}

}  // namespace

// The shot detector needs frames from before the part. A quarter more allows for an uneven rate.
Micros PartRange::LeadFor(const plan::VideoInfo& video) const {
  return ToMicros(looks_ahead ? kShotHistory * 5 / 4 : 0, av_inv_q(video.frame_rate));
}

absl::StatusOr<bool> RefreshesGradually(const AVStream& stream, const AVPacket& keyframe) {
  if (stream.codecpar->codec_id != AV_CODEC_ID_H264) return false;
  ASSIGN_OR_RETURN(media::ElementaryStreamFilter filter,
                   media::ElementaryStreamFilter::Create(*stream.codecpar));
  ASSIGN_OR_RETURN(const media::PacketPtr bare, filter.Apply(keyframe));
  return !bare || !media::IsH264IntraPicture(media::BytesOf(*bare));
}

absl::StatusOr<PartRange> SeekToPart(media::Demuxer& demuxer, std::span<const plan::Plan> plans,
                                     Micros begin, Micros end) {
  const plan::Plan& plan = plans.front();
  if (!plan.video) return Error(kCannotSplit, "there is no video to cut");
  const plan::VideoPlan& video = *plan.video;
  const std::optional<Micros> grid = plan::CutGrid(plans);
  const auto on_grid = [&](Micros time) { return time - time % grid.value_or(Micros(1)); };
  PartRange range{.time_base = video.decoded_time_base,
                  .ends_at_keyframe = end > Micros(0) && !grid};
  range.looks_ahead = std::ranges::any_of(plans, &plan::Plan::clip_by_shot);
  if (!plan.pieces.empty()) {
    // Each piece finds its own keyframes.
    range.ends_at_keyframe = false;
    if (begin > Micros(0)) range.begin = ToTicks(on_grid(begin), range.time_base);
    if (end > Micros(0)) range.end = ToTicks(on_grid(end), range.time_base);
    return range;
  }
  if (range.ends_at_keyframe && begin > Micros(0) && demuxer.SeeksRepeatably(video.source.track)) {
    ASSIGN_OR_RETURN(range.end, SeekToKeyframe(demuxer, plan, video, end));
  } else if (range.ends_at_keyframe) {
    ASSIGN_OR_RETURN(const auto scout, demuxer.OpenAgain());
    ASSIGN_OR_RETURN(range.end, SeekToKeyframe(*scout, plan, video, end));
  } else if (end > Micros(0)) {
    range.end = ToTicks(on_grid(end), video.decoded_time_base);
  }
  // A frame at zero would belong to both sides of such a cut. The first may stay within the first
  // GOP instead; if more did, each part would decode all that is before it.
  const int64_t earliest = ToTicks(kEarliestCut, range.time_base);
  if (range.ends_at_keyframe && range.end < earliest && begin == Micros(0)) {
    range.end = ToTicks(end, range.time_base);
    range.ends_at_keyframe = false;
  }
  if (range.end && range.end < earliest)
    return Error(kCannotSplit, "the first GOP is longer than two parts");
  if (begin > Micros(0)) {
    const Micros lead = range.LeadFor(video.source);
    ASSIGN_OR_RETURN(range.keyframe, SeekToKeyframe(demuxer, plan, video,
                                                    std::max(on_grid(begin) - lead, Micros(0))));
    range.begin = grid || range.keyframe < earliest ? ToTicks(on_grid(begin), range.time_base)
                                                    : range.keyframe;
  }
  return range;
}

absl::Status SeekToStretch(media::Demuxer& demuxer, const plan::Plan& plan, Micros from,
                           PartRange& range) {
  // Every trial decodes these again, so the time would grow with the square of a GOP's length.
  constexpr int kMostLeadingFrames = 2000;
  const plan::VideoPlan& video = plan.video.value();
  // Rounding must not make a range that begins with a keyframe go back to the one before.
  ASSIGN_OR_RETURN(const int64_t keyframe,
                   SeekToKeyframe(demuxer, plan, video, from + kRoundingSlack / 2));
  if (from - ToMicros(keyframe, video.decoded_time_base) >
      ToMicros(kMostLeadingFrames, av_inv_q(video.source.frame_rate))) {
    return Error(kCannotSplit, "the keyframes are too far apart to encode each shot by itself");
  }
  // An edit list may hide it, and it then never comes out of the decoder.
  range.keyframe = keyframe >= 0 ? std::optional(keyframe) : std::nullopt;
  return absl::OkStatus();
}

PartGuard::PartGuard(const PartRange& range, const plan::Plan& plan, const plan::VideoPlan& video)
    : range_(range),
      input_time_base_(video.source.time_base),
      time_base_(video.decoded_time_base),
      origin_(ToTicks(-plan.origin, time_base_)),
      limit_(plan.end ? ToTicks(*plan.end, time_base_) : INT64_MAX) {
  if (range.end && !range.looks_ahead) limit_ = *range.end;
}

int64_t PartGuard::TimeOf(int64_t stamp) const {
  return OutputTime(stamp, input_time_base_, time_base_, origin_);
}

absl::Status PartGuard::AdmitPacket(const AVPacket& packet) {
  // A broadcast may stamp only the first field of a frame. AdmitFrame sees to the frames.
  if (packet.pts == AV_NOPTS_VALUE) return absl::OkStatus();
  const int64_t time = TimeOf(packet.pts);
  const int64_t latest = latest_packet_.value_or(time);
  const int64_t longest = ToTicks(media::kLongestPause, time_base_);
  if (av_sat_sub64(time, latest) >= longest || av_sat_sub64(latest, time) >= longest) {
    return Unsteady();
  }
  latest_packet_ = std::max(latest, time);
  if (closing_keyframe_) {
    complete_ = time > *closing_keyframe_;
  } else if (media::IsKeyframe(packet) && time >= limit_) {
    closing_keyframe_ = time;
  }
  return absl::OkStatus();
}

absl::Status PartGuard::AdmitFrame(int64_t time, bool damaged) {
  if (last_frame_ && time <= *last_frame_) return Unsteady();
  last_frame_ = time;
  saw_first_frame_ = saw_first_frame_ || (time == range_.keyframe && !damaged);
  return absl::OkStatus();
}

absl::Status PartGuard::Finish(bool every_frame) const {
  const bool begins_right = !range_.keyframe || saw_first_frame_ || !every_frame;
  const bool ends_right = !range_.ends_at_keyframe || closing_keyframe_ == range_.end;
  if (begins_right && ends_right) return absl::OkStatus();
  return Error(kCannotSplit, "the video is not where its index says");
}

}  // namespace transcoded::pipeline

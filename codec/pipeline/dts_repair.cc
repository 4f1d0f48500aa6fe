#include "codec/pipeline/dts_repair.h"

#include <algorithm>

#include "base/status_macros.h"
#include "codec/media/bitstream.h"
#include "codec/media/clock.h"

namespace transcoded::pipeline {
namespace {

// H.264 and HEVC reorder no more frames than this.
constexpr int kMostReorderedFrames = 16;

bool MayReorderLoneFields(const AVCodecParameters& video) {
  return video.codec_id == AV_CODEC_ID_H264 && video.video_delay > 0 &&
         media::AllowsH264Fields(media::HeaderOf(video));
}

}  // namespace

DtsRepair::DtsRepair(media::Demuxer& demuxer, const plan::VideoPlan& video, int64_t usual_step)
    : demuxer_(demuxer),
      video_(video),
      stream_(demuxer.stream(video.source.track)),
      usual_step_(usual_step),
      has_lone_fields_(!demuxer.StoresDts() && MayReorderLoneFields(*stream_.codecpar)),
      reordering_(std::min(stream_.codecpar->video_delay, kMostReorderedFrames) *
                  (has_lone_fields_ ? 2 : 1)) {}

absl::StatusOr<int64_t> DtsRepair::Next(const AVPacket& packet) {
  const int64_t number = packets_++;
  const bool restarts = RestartsClock(packet);
  latest_pts_ = restarts ? packet.pts : std::max(latest_pts_, packet.pts);
  ignores_stated_ = ignores_stated_ || restarts;
  if (packet.pts == AV_NOPTS_VALUE || (number >= kMostReorderedFrames && !ignores_stated_))
    return last_dts_ = packet.dts;
  const int64_t stated = ignores_stated_ ? AV_NOPTS_VALUE : packet.dts;
  lacked_dts_ = lacked_dts_ || stated == AV_NOPTS_VALUE;
  // A lone field lasts for half a frame.
  const int64_t step = has_lone_fields_ && packet.duration > 0
                           ? std::min(packet.duration, usual_step_)
                           : usual_step_;
  if (number == 0 && !lacked_dts_) {
    derived_ = {stated, step, reordering_};
  } else if (number == 0 || restarts) {
    ASSIGN_OR_RETURN(const int64_t earliest, EarliestShown(packet.pts));
    derived_ = {av_sat_sub64(earliest, reordering_ * step), step, reordering_};
  }
  derived_.Add(packet.pts);
  const int64_t derived = derived_.Next();
  last_dts_ = lacked_dts_ && stated <= last_dts_ ? derived : stated;
  return last_dts_;
}

// On one clock, a keyframe is shown after every picture that is stored before it. A picture that
// is wrongly flagged as one is at least shown after they are decoded.
bool DtsRepair::RestartsClock(const AVPacket& packet) const {
  return reordering_ > 0 && media::IsKeyframe(packet) && packet.pts != AV_NOPTS_VALUE &&
         packet.pts < last_dts_ &&
         packet.pts <
             av_sat_sub64(latest_pts_, ToTicks(media::kLongestStepBack, video_.time_base)) &&
         !demuxer_.StoresDts();
}

// An open GOP shows some pictures before its keyframe. They follow its last field at once, and the
// earliest is within the reordering.
absl::StatusOr<int64_t> DtsRepair::EarliestShown(int64_t keyframe_pts) const {
  const int64_t other_clock =
      av_sat_sub64(keyframe_pts, ToTicks(media::kLongestPause, video_.time_base));
  int64_t earliest = keyframe_pts;
  size_t skip = 0;
  for (int left = reordering_; left > 0; ++skip) {
    ASSIGN_OR_RETURN(const AVPacket* next, demuxer_.Peek(skip));
    if (next == nullptr) break;
    if (next->stream_index != stream_.index) continue;
    const bool may_be_second_field =
        (has_lone_fields_ || video_.source.interlaced) && left == reordering_;
    --left;
    const int64_t pts = media::RescaleStamp(next->pts, stream_.time_base, video_.time_base);
    if (pts <= other_clock || (pts > keyframe_pts && !may_be_second_field)) break;
    earliest = std::min(earliest, pts);
  }
  return earliest;
}

}  // namespace transcoded::pipeline

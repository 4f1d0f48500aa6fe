#include "codec/pipeline/decoding_times.h"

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

DecodingTimes::DecodingTimes(media::Demuxer& demuxer, const plan::VideoPlan& video,
                             int64_t usual_step)
    : demuxer_(demuxer),
      video_(video),
      stream_(demuxer.stream(video.source.track)),
      usual_step_(usual_step),
      ignores_stated_(!demuxer.StoresDts() && MayReorderLoneFields(*stream_.codecpar)),
      reordering_(std::min(stream_.codecpar->video_delay, kMostReorderedFrames) *
                  (ignores_stated_ ? 2 : 1)) {}

absl::StatusOr<int64_t> DecodingTimes::Next(int64_t pts, int64_t stated_dts, int64_t duration) {
  const int64_t number = packets_++;
  if (pts == AV_NOPTS_VALUE || (number >= kMostReorderedFrames && !ignores_stated_))
    return stated_dts;
  if (ignores_stated_) stated_dts = AV_NOPTS_VALUE;
  lacked_dts_ = lacked_dts_ || stated_dts == AV_NOPTS_VALUE;
  const bool clock_restarted =
      ignores_stated_ &&
      pts < av_sat_sub64(last_dts_, ToTicks(media::kLongestStepBack, video_.time_base));
  // A lone field lasts for half a frame.
  const int64_t step =
      ignores_stated_ && duration > 0 ? std::min(duration, usual_step_) : usual_step_;
  if (number == 0 && !lacked_dts_) {
    BeginAt(stated_dts, step);
  } else if (number == 0 || clock_restarted) {
    ASSIGN_OR_RETURN(const int64_t earliest, EarliestShown(pts));
    BeginAt(av_sat_sub64(earliest, reordering_ * step), step);
  }
  unused_times_.push(pts);
  last_dts_ = lacked_dts_ && stated_dts <= last_dts_ ? unused_times_.top() : stated_dts;
  unused_times_.pop();
  return last_dts_;
}

void DecodingTimes::BeginAt(int64_t dts, int64_t step) {
  unused_times_ = {};
  for (int delayed = 0; delayed < reordering_; ++delayed)
    unused_times_.push(av_sat_add64(dts, delayed * step));
}

// An open GOP shows some pictures before its keyframe. They follow its last field at once, and the
// earliest is within the reordering.
absl::StatusOr<int64_t> DecodingTimes::EarliestShown(int64_t keyframe_pts) const {
  const int64_t other_clock =
      av_sat_sub64(keyframe_pts, ToTicks(media::kLongestPause, video_.time_base));
  int64_t earliest = keyframe_pts;
  size_t skip = 0;
  for (int left = reordering_; left > 0; ++skip) {
    ASSIGN_OR_RETURN(const AVPacket* next, demuxer_.Peek(skip));
    if (next == nullptr) break;
    if (next->stream_index != stream_.index) continue;
    const bool may_be_second_field =
        (ignores_stated_ || video_.source.interlaced) && left == reordering_;
    --left;
    const int64_t pts = media::RescaleStamp(next->pts, stream_.time_base, video_.time_base);
    if (pts <= other_clock || (pts > keyframe_pts && !may_be_second_field)) break;
    earliest = std::min(earliest, pts);
  }
  return earliest;
}

}  // namespace transcoded::pipeline

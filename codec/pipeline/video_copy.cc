#include "codec/pipeline/video_copy.h"

#include "base/status_macros.h"

namespace transcoded {
namespace {

// H.264 and HEVC reorder no further than this.
constexpr int kMostReordering = 16;

}  // namespace

VideoCopy::VideoCopy(const TaskContext& task, const VideoPlan& video)
    : task_(task),
      video_(video),
      stream_(task.demuxer.stream(video.source.track)),
      frame_ticks_(av_rescale_q(1, av_inv_q(video.source.frame_rate), video.time_base)),
      clock_(task.timeline, video.time_base, frame_ticks_) {}

absl::Status VideoCopy::AddOutput(size_t output) {
  if (!parameters_) {
    ASSIGN_OR_RETURN(parameters_, CopyParameters(*stream_.codecpar));
    parameters_->sample_aspect_ratio = video_.source.shape.pixel_aspect;
    // The source's own may be one that the decoder has already made, or that makes no sense.
    SetContainerCrop(*parameters_, video_.source.shape.size,
                     HoldsCrop(task_.plan.container) ? video_.source.aperture : std::nullopt);
  }
  task_.outputs.AddTrack(output, {parameters_.get(), video_.time_base, &stream_,
                                  video_.source.frame_rate, video_.source.hdr, kCopiedVideo});
  outputs_.push_back(output);
  return absl::OkStatus();
}

absl::Status VideoCopy::Copy(const AVPacket& packet) {
  // What comes before the first keyframe cannot be decoded.
  if (outputs_.empty() || (packets_ == 0 && !IsKeyframe(packet))) return absl::OkStatus();
  const int64_t pts = Rescale(packet.pts);
  int64_t dts = Rescale(packet.dts);
  // Matroska has no DTS, and libavformat can only work one out once the reordering has begun.
  if (dts == AV_NOPTS_VALUE && pts != AV_NOPTS_VALUE && packets_ < kMostReordering) {
    if (packets_ == 0) first_dts_ = pts - stream_.codecpar->video_delay * frame_ticks_;
    dts = first_dts_ + packets_ * frame_ticks_;
  }
  const PacketPtr copy = ClonePacket(packet);
  copy->dts = clock_.PlaceInOrder(dts);
  const bool both = pts != AV_NOPTS_VALUE && dts != AV_NOPTS_VALUE;
  const int64_t longest_delay = 2 * ToTicks(kLongestPause, video_.time_base);
  copy->pts = copy->dts + (both ? av_clip64(av_sat_sub64(pts, dts), 0, longest_delay) : 0);
  copy->duration = clock_.CredibleDuration(Rescale(packet.duration));
  ++packets_;
  if (!video_.decoded && (packet.flags & AV_PKT_FLAG_DISCARD) == 0) task_.monitor.CountFrame();
  for (const size_t output : outputs_) {
    RETURN_IF_ERROR(task_.outputs.Write(output, 0, ClonePacket(*copy)));
  }
  return absl::OkStatus();
}

int64_t VideoCopy::Rescale(int64_t stamp) const {
  return RescaleStamp(stamp, stream_.time_base, video_.time_base);
}

}  // namespace transcoded

#include "codec/pipeline/reference_video.h"

#include "base/errors.h"
#include "base/status_macros.h"
#include "codec/pipeline/pass.h"

namespace transcoded::pipeline {

ReferenceVideo::ReferenceVideo(std::unique_ptr<media::Demuxer> demuxer,
                               const plan::SourceInfo& source, const plan::VideoPlan& video,
                               chain::StageFactory& stages, bool of_part)
    : demuxer_(std::move(demuxer)),
      video_(video),
      stream_(demuxer_->stream(video.source.track)),
      of_part_(of_part),
      origin_(source.start),
      timeline_(TimelineOf(source, {.origin = source.start})),
      clock_(timeline_, video.time_base,
             av_rescale_q(1, av_inv_q(video.source.frame_rate), video.time_base)),
      chain_(video, video.time_base, stages, *this) {
  chain_.AddOutput(video, {video.time_base}, [this](stage::Frame frame) {
    const auto time = [&](int64_t ticks) { return ToMicros(ticks, video_.time_base); };
    const TimeRange shown{time(frame.info().pts), time(frame.info().pts + frame.info().duration)};
    decoded_.push_back({shown, std::move(frame)});
    return absl::OkStatus();
  });
}

absl::StatusOr<std::unique_ptr<ReferenceVideo>> ReferenceVideo::Open(
    std::unique_ptr<media::Demuxer> demuxer, const plan::SourceInfo& source,
    const plan::VideoPlan& video, chain::StageFactory& stages, Micros from, bool of_part) {
  if (from > Micros(0)) {
    if (!of_part) RETURN_IF_ERROR(demuxer->DistrustRestartingClock());
    RETURN_IF_ERROR(SeekForDecoding(*demuxer, video.source, source.start + from, Micros(0)));
  }
  std::unique_ptr<ReferenceVideo> self(
      new ReferenceVideo(std::move(demuxer), source, video, stages, of_part));
  self->timeline_.trusts_pauses = from > Micros(0);
  ASSIGN_OR_RETURN(std::unique_ptr<stage::Decoder> decoder,
                   stages.OpenSecondDecoder(self->stream_, video));
  self->chain_.UseDecoder(std::move(decoder));
  return self;
}

absl::StatusOr<std::optional<Micros>> ReferenceVideo::NextTime() {
  while (decoded_.empty() && !ended_) RETURN_IF_ERROR(ReadPacket());
  return decoded_.empty() ? std::nullopt : std::optional(decoded_.front().shown.start);
}

ReferenceVideo::TimedFrame ReferenceVideo::Take() {
  TimedFrame next = std::move(decoded_.front());
  decoded_.pop_front();
  return next;
}

absl::Status ReferenceVideo::ReadPacket() {
  ASSIGN_OR_RETURN(const media::PacketPtr packet, demuxer_->Read());
  if (!packet) {
    ended_ = true;
    RETURN_IF_ERROR(chain_.Decode(nullptr));
    return chain_.Flush();
  }
  if (const AVStream& stream = demuxer_->stream(packet->stream_index); &stream != &stream_) {
    if (stream.codecpar->codec_type == AVMEDIA_TYPE_AUDIO)
      timeline_.Witness(packet->pts, stream.time_base);
    return absl::OkStatus();
  }
  if (demuxer_->CarrierOf(*packet).codecpar->codec_id != stream_.codecpar->codec_id)
    return Error(kNotComparable, "the reference changes its codec");
  return chain_.Decode(packet.get());
}

absl::StatusOr<bool> ReferenceVideo::Stamp(stage::FrameInfo& info) {
  const auto rescale = [&](int64_t stamp) {
    return media::RescaleStamp(stamp, stream_.time_base, video_.time_base);
  };
  interlaced_ = interlaced_ || info.interlaced || video_.source.interlaced;
  const int64_t stamp = rescale(info.pts);
  info.pts = clock_.PlaceInOrder(stamp);
  if (of_part_ &&
      (stamp == AV_NOPTS_VALUE || info.pts != stamp + ToTicks(-origin_, video_.time_base)))
    return Error(kCannotSplit, "the reference's timestamps need repair");
  info.duration =
      clock_.CredibleDuration(info.pts, video_.source.has_timestamps ? rescale(info.duration) : 0);
  return true;
}

}  // namespace transcoded::pipeline

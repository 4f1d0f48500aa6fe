#include "codec/pipeline/audio_track.h"

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "codec/plan/container.h"

namespace transcoded::pipeline {

AudioTrack::AudioTrack(const OutputContext& context, int track, int sample_rate)
    : context_(context),
      stream_(context.demuxer.stream(track)),
      time_base_{1, sample_rate},
      clock_(context.timeline, time_base_, sample_rate / 50),
      before_start_(context.plan.start_offset > Micros(0)) {}

int64_t AudioTrack::Place(int64_t stamp, int64_t duration) {
  const int64_t time =
      clock_.Place(media::RescaleStamp(stamp, stream_.time_base, time_base_), duration);
  before_start_ = before_start_ && time < 0;
  complete_ = context_.plan.end && time >= ToTicks(*context_.plan.end, time_base_);
  return time;
}

absl::StatusOr<std::unique_ptr<media::AudioEncoder>> AudioTrack::OpenEncoder(
    const plan::TrackPlan& track, media::PacketSink sink) const {
  return media::AudioEncoder::Open(track, context_.plan.end,
                                   plan::RulesOf(context_.plan.container).global_header,
                                   context_.audio_threads, std::move(sink));
}

absl::Status AudioTrack::OpenDecoder(const AVStream& carrier) {
  ASSIGN_OR_RETURN(decoder_, media::NewDecoder(carrier));
  return media::CheckAv(avcodec_open2(decoder_.get(), nullptr, nullptr),
                        "the audio cannot be decoded", kBadInput);
}

absl::Status AudioTrack::Decode(const AVPacket& packet, const AudioSink& sink) {
  const AVStream& carrier = context_.demuxer.CarrierOf(packet);
  if (!decoder_ || decoder_->codec_id != carrier.codecpar->codec_id) {
    RETURN_IF_ERROR(DrainDecoder(sink));
    if (avcodec_find_decoder(carrier.codecpar->codec_id) == nullptr) {
      CountSkippedPacket(&packet);
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(OpenDecoder(carrier));
  }
  return Send(&packet, sink);
}

absl::Status AudioTrack::DrainDecoder(const AudioSink& sink) {
  if (decoder_) RETURN_IF_ERROR(Send(nullptr, sink));
  decoder_.reset();
  return absl::OkStatus();
}

absl::Status AudioTrack::Send(const AVPacket* packet, const AudioSink& sink) {
  int result = avcodec_send_packet(decoder_.get(), packet);
  const media::AvFramePtr frame = media::NewAvFrame();
  if (result >= 0 || result == AVERROR(EAGAIN)) {
    while ((result = avcodec_receive_frame(decoder_.get(), frame.get())) >= 0) {
      RETURN_IF_ERROR(context_.tracker.Step());
      if (frame->sample_rate <= 0) continue;
      const int64_t duration =
          media::RescaleStamp(frame->nb_samples, {1, frame->sample_rate}, time_base_);
      const int64_t time = Place(frame->best_effort_timestamp, duration);
      if (!complete_) RETURN_IF_ERROR(sink(*frame, time));
    }
  }
  if (result != AVERROR(EAGAIN) && result != AVERROR_EOF) CountSkippedPacket(packet);
  return absl::OkStatus();
}

void AudioTrack::CountSkippedPacket(const AVPacket* packet) {
  if (packet != nullptr && packet->pts != AV_NOPTS_VALUE &&
      ToMicros(packet->pts, stream_.time_base) >= context_.plan.origin)
    before_start_ = false;
  if (!before_start_) ++skipped_packets_;
}

void AudioTrack::WarnOfSkippedPackets() const {
  if (skipped_packets_ == 0) return;
  context_.notes.Warn(plan::Warning::kInputDamaged,
                      absl::StrFormat("audio track %d is damaged: %d packets were left out",
                                      stream_.index, skipped_packets_));
}

}  // namespace transcoded::pipeline

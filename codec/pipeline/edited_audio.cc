#include "codec/pipeline/edited_audio.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

#include "base/status_macros.h"
#include "codec/plan/container.h"

namespace transcoded::pipeline {
namespace {

// On each side of a seam: too short to be heard as a pause.
constexpr Micros kDip = std::chrono::milliseconds(5);
constexpr int64_t kMostSilenceAtOnce = 4096;

}  // namespace

absl::StatusOr<std::unique_ptr<EditedAudio>> EditedAudio::Open(const OutputContext& context,
                                                               const plan::TrackPlan& track,
                                                               const AVStream& source) {
  std::unique_ptr<EditedAudio> self(new EditedAudio(track));
  ASSIGN_OR_RETURN(
      self->encoder_,
      media::AudioEncoder::Open(
          track, context.plan.end, plan::RulesOf(context.plan.container).global_header,
          context.audio_threads,
          [&output = context.output, &number = self->output_track_](media::PacketPtr packet) {
            return output.WriteToAll(number, *packet);
          }));
  ASSIGN_OR_RETURN(self->parameters_, media::ParametersOf(self->encoder_->context()));
  self->output_track_ =
      context.output.AddTrackToAll({self->parameters_.get(), self->time_base_, &source});
  return self;
}

plan::TrackPlan EditedAudio::AsSamples(plan::TrackPlan track) {
  return {.track = track.track,
          .encoder = "pcm_f32le",
          .channels = track.channels,
          .sample_rate = track.sample_rate,
          .joined = std::move(track.joined),
          .from_zero = true};
}

void EditedAudio::BeginPiece(const plan::Piece& piece, bool seam_before, bool seam_after) {
  piece_begin_ = position_;
  piece_end_ = ToTicks(piece.at + piece.length, time_base_);
  seam_before_ = seam_before;
  seam_after_ = seam_after;
}

absl::Status EditedAudio::Add(const AVPacket& samples) {
  // A very long pause is left in the timestamps.
  RETURN_IF_ERROR(PadUntil(ToMicros(piece_begin_ + samples.pts, time_base_)));
  return Encode(samples.data, samples.size / (channels_ * int64_t{sizeof(float)}));
}

absl::Status EditedAudio::PadUntil(Micros time) {
  for (const int64_t end = std::min(ToTicks(time, time_base_), piece_end_); position_ < end;) {
    RETURN_IF_ERROR(Encode(nullptr, std::min(end - position_, kMostSilenceAtOnce)));
  }
  return absl::OkStatus();
}

absl::Status EditedAudio::Encode(const uint8_t* samples, int64_t count) {
  count = std::min(count, piece_end_ - position_);
  if (count <= 0) return absl::OkStatus();
  const media::AvFramePtr frame = media::NewAvFrame();
  frame->format = AV_SAMPLE_FMT_FLT;
  frame->sample_rate = time_base_.den;
  frame->ch_layout = media::UsualLayout(channels_);
  frame->nb_samples = static_cast<int>(count);
  RETURN_IF_ERROR(media::CheckAv(av_frame_get_buffer(frame.get(), 0), "allocating audio"));
  const std::span<float> values(reinterpret_cast<float*>(frame->data[0]), count * channels_);
  std::ranges::fill(values, 0.0F);
  if (samples != nullptr) std::memcpy(values.data(), samples, values.size_bytes());
  const int64_t dip = ToTicks(kDip, time_base_);
  for (int64_t sample = 0; sample < count; ++sample) {
    const int64_t at = position_ + sample;
    const int64_t from_seam =
        std::min(seam_before_ ? at - piece_begin_ : dip, seam_after_ ? piece_end_ - 1 - at : dip);
    if (from_seam >= dip) continue;
    const auto level = static_cast<float>((1 - std::cos(std::numbers::pi * from_seam / dip)) / 2);
    for (float& value : values.subspan(sample * channels_, channels_)) value *= level;
  }
  return encoder_->Encode(*frame, std::exchange(position_, position_ + count));
}

}  // namespace transcoded::pipeline

#include "codec/media/audio_encoder.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "codec/media/audio_header.h"

namespace transcoded::media {
namespace {

AVSampleFormat SampleFormatOf(AVCodecID codec, int bits) {
  if (codec == AV_CODEC_ID_OPUS || codec == AV_CODEC_ID_PCM_F32LE) return AV_SAMPLE_FMT_FLT;
  if (codec == AV_CODEC_ID_MP2 || bits == 16) return AV_SAMPLE_FMT_S16;
  return bits > 16 ? AV_SAMPLE_FMT_S32 : AV_SAMPLE_FMT_FLTP;
}

absl::StatusOr<CodecContextPtr> OpenEncoder(const plan::TrackPlan& track, bool global_header) {
  ASSIGN_OR_RETURN(CodecContextPtr context, NewEncoder(track.encoder));
  AVCodecContext& encoder = *context;
  const bool opus = encoder.codec_id == AV_CODEC_ID_OPUS;
  encoder.ch_layout = UsualLayout(track.channels);
  // Only in this does Opus differ from AAC.
  if (opus && track.channels == 4) encoder.ch_layout.u.mask = AV_CH_LAYOUT_QUAD;
  if (track.speakers != 0) encoder.ch_layout.u.mask = track.speakers;
  encoder.sample_fmt = SampleFormatOf(encoder.codec_id, track.sample_bits);
  if (encoder.codec_id == AV_CODEC_ID_FLAC) encoder.bits_per_raw_sample = track.sample_bits;
  encoder.sample_rate = track.sample_rate;
  encoder.time_base = {1, track.sample_rate};
  encoder.bit_rate = track.bitrate;
  if (global_header) encoder.flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
  RETURN_IF_ERROR(CheckAv(avcodec_open2(&encoder, nullptr, nullptr),
                          absl::StrCat(track.encoder, " refused the audio settings"),
                          kInvalidSpec));
  if (encoder.codec_id == AV_CODEC_ID_AAC) {
    UseOlderNameOf7Point1({encoder.extradata, static_cast<size_t>(encoder.extradata_size)});
  }
  return context;
}

}  // namespace

bool CanEncodeInChunks(const plan::TrackPlan& track) {
  // With less, libopus may turn to its speech coder, whose packets follow from the samples before,
  // so that a seam is heard. A channel that has no partner needs more.
  const int64_t least_opus_bitrate =
      track.channels == 2 ? 96'000 : std::max(64'000, 56'000 * track.channels);
  return track.encoder == "aac" ||
         (track.encoder == "libopus" && track.bitrate >= least_opus_bitrate);
}

absl::StatusOr<std::unique_ptr<AudioEncoder>> AudioEncoder::Open(const plan::TrackPlan& track,
                                                                 std::optional<Micros> end,
                                                                 bool global_header, int threads,
                                                                 PacketSink sink) {
  std::unique_ptr<AudioEncoder> self(new AudioEncoder);
  self->sink_ = std::move(sink);
  ASSIGN_OR_RETURN(self->encoder_, OpenEncoder(track, global_header));
  const AVCodecContext& encoder = *self->encoder_;
  if (threads > 0 && CanEncodeInChunks(track)) {
    self->chunked_ = std::make_unique<ChunkedEncoder>(
        [=] { return OpenEncoder(track, global_header); }, threads, self->sink_);
  }
  // PCM takes frames of any size. These end on every whole second, where clips are cut.
  const int pcm_frame = encoder.sample_rate / std::gcd(encoder.sample_rate, 50);
  const AudioConformer::Format format{
      .samples = encoder.sample_fmt,
      .layout = encoder.ch_layout,
      .sample_rate = encoder.sample_rate,
      .frame_size = encoder.frame_size > 0 ? encoder.frame_size : pcm_frame,
      .end = end ? ToTicks(*end, encoder.time_base) : INT64_MAX,
      .from_zero = track.from_zero};
  AudioConformer::Sink conformed = std::bind_front(&AudioEncoder::EncodeConformed, self.get());
  if (track.seams && end) {
    self->end_ = format.end;
    conformed =
        std::bind_front(&SeamAligner::Add, &self->aligner_.emplace(*track.seams, conformed));
  }
  self->conformer_ = std::make_unique<AudioConformer>(format, std::move(conformed));
  if (track.gain || track.fade) {
    self->leveller_ = std::make_unique<AudioLeveller>(
        format, track, [&conformer = *self->conformer_](AvFramePtr frame) {
          return conformer.Push(*frame, frame->pts);
        });
  }
  return self;
}

absl::Status AudioEncoder::Encode(const AVFrame& frame, int64_t time) {
  if (leveller_) return leveller_->Push(frame, time);
  RETURN_IF_ERROR(conformer_->Push(frame, time));
  if (aligner_) aligner_->Observe(time, conformer_->lateness());
  return absl::OkStatus();
}

absl::Status AudioEncoder::EncodeConformed(AvFramePtr frame) {
  return chunked_ ? chunked_->Encode(std::move(frame)) : EncodeFrame(*encoder_, frame.get(), sink_);
}

absl::Status AudioEncoder::Flush() {
  if (leveller_) RETURN_IF_ERROR(leveller_->Flush());
  if (aligner_) RETURN_IF_ERROR(conformer_->PadUntil(end_));
  RETURN_IF_ERROR(conformer_->Flush());
  if (aligner_) RETURN_IF_ERROR(aligner_->Flush());
  return chunked_ ? chunked_->Flush() : EncodeFrame(*encoder_, nullptr, sink_);
}

}  // namespace transcoded::media

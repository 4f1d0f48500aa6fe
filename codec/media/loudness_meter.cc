#include "codec/media/loudness_meter.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace transcoded::media {
namespace {

constexpr const char* kMeasuring = "measuring the loudness";

}  // namespace

absl::StatusOr<std::unique_ptr<LoudnessMeter>> LoudnessMeter::Open(
    const AVCodecParameters& parameters) {
  std::unique_ptr<LoudnessMeter> self(new LoudnessMeter);
  self->decoder_.reset(
      Allocated(avcodec_alloc_context3(avcodec_find_decoder(parameters.codec_id))));
  RETURN_IF_ERROR(
      CheckAv(avcodec_parameters_to_context(self->decoder_.get(), &parameters), kMeasuring));
  RETURN_IF_ERROR(CheckAv(avcodec_open2(self->decoder_.get(), nullptr, nullptr), kMeasuring));
  return self;
}

// FLAC's encoder ends with a packet that has only a header.
absl::Status LoudnessMeter::Add(const AVPacket& packet) {
  return packet.size > 0 ? Decode(&packet) : absl::OkStatus();
}

absl::Status LoudnessMeter::Decode(const AVPacket* packet) {
  int result = avcodec_send_packet(decoder_.get(), packet);
  const AvFramePtr frame = NewAvFrame();
  while (result >= 0 && (result = avcodec_receive_frame(decoder_.get(), frame.get())) >= 0) {
    RETURN_IF_ERROR(Measure(*frame));
  }
  return result == AVERROR(EAGAIN) || result == AVERROR_EOF ? absl::OkStatus()
                                                            : CheckAv(result, kMeasuring);
}

absl::Status LoudnessMeter::Measure(AVFrame& frame) {
  if (!graph_) {
    first_.reset(Allocated(av_frame_clone(&frame)));
    ASSIGN_OR_RETURN(graph_, FilterGraph::Open(AudioSourceLike(frame) +
                                                   ",ebur128=peak=true:metadata=1,abuffersink",
                                               [this](AvFramePtr measured) {
                                                 TakeReading(*measured);
                                                 return absl::OkStatus();
                                               }));
  }
  frame.pts = std::exchange(samples_, samples_ + frame.nb_samples);
  return graph_.value().Push(&frame);
}

// Each reading is of all that came before.
void LoudnessMeter::TakeReading(const AVFrame& frame) {
  double value = 0;
  if (!padding_ && absl::SimpleAtod(TagOf(frame.metadata, "lavfi.r128.I"), &value)) {
    loudness_.lufs = std::max(value, Loudness::kSilence);
  }
  for (int channel = 0; channel < frame.ch_layout.nb_channels; ++channel) {
    const std::string name = absl::StrCat("lavfi.r128.true_peaks_ch", channel);
    if (absl::SimpleAtod(TagOf(frame.metadata, name.c_str()), &value) && value > 0) {
      loudness_.true_peak = std::max(loudness_.true_peak, 20 * std::log10(value));
    }
  }
}

absl::StatusOr<Loudness> LoudnessMeter::Finish() {
  RETURN_IF_ERROR(Decode(nullptr));
  if (!first_) return loudness_;
  // There is a reading every tenth of a second, so the last peaks need silence after them.
  padding_ = true;
  RETURN_IF_ERROR(CheckAv(av_frame_make_writable(first_.get()), kMeasuring));
  RETURN_IF_ERROR(CheckAv(av_samples_set_silence(first_->extended_data, 0, first_->nb_samples,
                                                 first_->ch_layout.nb_channels,
                                                 static_cast<AVSampleFormat>(first_->format)),
                          kMeasuring));
  for (const int64_t end = samples_ + first_->sample_rate / 4; samples_ < end;)
    RETURN_IF_ERROR(Measure(*first_));
  return loudness_;
}

}  // namespace transcoded::media

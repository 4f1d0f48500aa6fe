#include "codec/media/audio_encoder.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "codec/media/audio_header.h"

extern "C" {
#include <libavutil/opt.h>
}

namespace transcoded {
namespace {

// Timestamps jitter by less than this; a larger difference is a real gap or overlap.
constexpr Micros kSyncTolerance = std::chrono::milliseconds(30);
// A longer gap is left in the timestamps, so that a bad one cannot cost hours of encoding.
constexpr Micros kLongestSilence = std::chrono::minutes(10);

// The layouts that AAC and Opus define for each number of channels.
uint64_t LayoutMask(int channels, bool opus) {
  const uint64_t masks[] = {
      AV_CH_LAYOUT_MONO,         AV_CH_LAYOUT_STEREO,
      AV_CH_LAYOUT_SURROUND,     opus ? AV_CH_LAYOUT_QUAD : AV_CH_LAYOUT_4POINT0,
      AV_CH_LAYOUT_5POINT0_BACK, AV_CH_LAYOUT_5POINT1_BACK,
      AV_CH_LAYOUT_6POINT1,      AV_CH_LAYOUT_7POINT1};
  return masks[channels - 1];
}

absl::StatusOr<CodecContextPtr> OpenEncoder(const TrackPlan& track, bool global_header) {
  ASSIGN_OR_RETURN(CodecContextPtr context, NewEncoder(track.encoder));
  AVCodecContext& encoder = *context;
  const bool opus = encoder.codec_id == AV_CODEC_ID_OPUS;
  RETURN_IF_ERROR(
      CheckAv(av_channel_layout_from_mask(&encoder.ch_layout, LayoutMask(track.channels, opus)),
              "choosing a channel layout"));
  encoder.sample_fmt = opus ? AV_SAMPLE_FMT_FLT : AV_SAMPLE_FMT_FLTP;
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

absl::StatusOr<std::unique_ptr<AudioEncoder>> AudioEncoder::Open(const TrackPlan& track,
                                                                 std::optional<Micros> end,
                                                                 bool global_header, int threads,
                                                                 PacketSink sink) {
  std::unique_ptr<AudioEncoder> self(new AudioEncoder);
  self->sink_ = std::move(sink);
  ASSIGN_OR_RETURN(self->encoder_, OpenEncoder(track, global_header));
  const AVCodecContext& encoder = *self->encoder_;
  if (threads > 0 && encoder.codec_id == AV_CODEC_ID_AAC) {
    self->chunked_ = std::make_unique<ChunkedEncoder>(
        [=] { return OpenEncoder(track, global_header); }, threads, self->sink_);
  }
  self->queue_.reset(
      Allocated(av_audio_fifo_alloc(encoder.sample_fmt, track.channels, encoder.frame_size)));
  if (end) self->end_ = ToTicks(*end, encoder.time_base);
  return self;
}

absl::Status AudioEncoder::Encode(const AVFrame& frame, int64_t time) {
  RETURN_IF_ERROR(PrepareResampler(frame));
  RETURN_IF_ERROR(CatchUp(time - swr_get_delay(resampler_.get(), encoder_->sample_rate)));
  return Resample(&frame);
}

absl::Status AudioEncoder::Flush() {
  if (resampler_) RETURN_IF_ERROR(Resample(nullptr));
  RETURN_IF_ERROR(EncodeQueued(1));
  return chunked_ ? chunked_->Flush() : EncodeFrame(*encoder_, nullptr, sink_);
}

absl::Status AudioEncoder::PrepareResampler(const AVFrame& frame) {
  if (input_format_ && frame.format == input_format_->format &&
      frame.sample_rate == input_format_->sample_rate &&
      av_channel_layout_compare(&frame.ch_layout, &input_format_->ch_layout) == 0) {
    return absl::OkStatus();
  }
  if (resampler_) RETURN_IF_ERROR(Resample(nullptr));
  input_format_ = NewAvFrame();
  input_format_->format = frame.format;
  input_format_->sample_rate = frame.sample_rate;
  RETURN_IF_ERROR(CheckAv(av_channel_layout_copy(&input_format_->ch_layout, &frame.ch_layout),
                          "copying a channel layout"));
  AVChannelLayout layout = frame.ch_layout;
  // A lone channel is mono, whichever speaker it is labelled for.
  if (layout.order != AV_CHANNEL_ORDER_NATIVE || layout.nb_channels == 1) {
    av_channel_layout_default(&layout, frame.ch_layout.nb_channels);
  }
  SwrContext* resampler = nullptr;
  constexpr const char* kDoing = "the audio's channels or rate cannot be converted";
  RETURN_IF_ERROR(CheckAv(
      swr_alloc_set_opts2(&resampler, &encoder_->ch_layout, encoder_->sample_fmt,
                          encoder_->sample_rate, &layout, static_cast<AVSampleFormat>(frame.format),
                          frame.sample_rate, 0, nullptr),
      kDoing, kBadInput));
  resampler_.reset(resampler);
  // Otherwise mixing down into floats can exceed full scale.
  RETURN_IF_ERROR(CheckAv(av_opt_set_double(resampler, "rematrix_maxval", 1, 0), kDoing));
  return CheckAv(swr_init(resampler), kDoing, kBadInput);
}

absl::Status AudioEncoder::CatchUp(int64_t time) {
  if (!position_) {
    position_ = time;
    queue_time_ = std::max<int64_t>(time, 0);
  }
  const int64_t gap = time - (*position_ - excess_);
  if (std::abs(gap) <= ToTicks(kSyncTolerance, encoder_->time_base)) return absl::OkStatus();
  excess_ = std::max<int64_t>(*position_ - time, 0);

  ASSIGN_OR_RETURN(const AvFramePtr silence, NewSamples(encoder_->frame_size));
  RETURN_IF_ERROR(
      CheckAv(av_samples_set_silence(silence->extended_data, 0, silence->nb_samples,
                                     silence->ch_layout.nb_channels, encoder_->sample_fmt),
              "making silence"));
  const int64_t skipped = time - *position_ - ToTicks(kLongestSilence, encoder_->time_base);
  if (skipped > 0) {
    *position_ += skipped;
    queue_time_ = std::max<int64_t>(*position_, 0) - av_audio_fifo_size(queue_.get());
  }
  while (*position_ < time) {
    const int64_t count = std::min<int64_t>(time - *position_, silence->nb_samples);
    RETURN_IF_ERROR(Queue(*silence, static_cast<int>(count)));
  }
  return absl::OkStatus();
}

absl::Status AudioEncoder::Resample(const AVFrame* frame) {
  const int count = frame != nullptr ? frame->nb_samples : 0;
  const int room = swr_get_out_samples(resampler_.get(), count);
  RETURN_IF_ERROR(CheckAv(room, "resampling audio"));
  ASSIGN_OR_RETURN(const AvFramePtr samples, NewSamples(room + 1));
  const int made = swr_convert(
      resampler_.get(), samples->extended_data, samples->nb_samples,
      frame != nullptr ? const_cast<const uint8_t**>(frame->extended_data) : nullptr, count);
  RETURN_IF_ERROR(CheckAv(made, "resampling audio"));
  return Queue(*samples, made);
}

absl::StatusOr<AvFramePtr> AudioEncoder::NewSamples(int count) const {
  AvFramePtr frame = NewAvFrame();
  frame->format = encoder_->sample_fmt;
  frame->sample_rate = encoder_->sample_rate;
  frame->ch_layout = encoder_->ch_layout;
  frame->nb_samples = count;
  RETURN_IF_ERROR(CheckAv(av_frame_get_buffer(frame.get(), 0), "allocating audio"));
  return frame;
}

absl::Status AudioEncoder::Queue(const AVFrame& samples, int count) {
  const int64_t overlap = std::min<int64_t>(excess_, count);
  excess_ -= overlap;
  const int64_t begin = position_.value_or(0);
  position_ = begin + count - overlap;
  const int64_t first = std::max<int64_t>(begin, 0);
  const int64_t kept = std::min(*position_, end_) - first;
  if (kept <= 0) return absl::OkStatus();

  const bool planar = av_sample_fmt_is_planar(encoder_->sample_fmt) != 0;
  const int channels = samples.ch_layout.nb_channels;
  const int64_t offset = (overlap + first - begin) * sizeof(float) * (planar ? 1 : channels);
  void* planes[AV_NUM_DATA_POINTERS] = {};
  for (int i = 0; i < (planar ? channels : 1); ++i) planes[i] = samples.data[i] + offset;
  RETURN_IF_ERROR(
      CheckAv(av_audio_fifo_write(queue_.get(), planes, static_cast<int>(kept)), "queueing audio"));
  return EncodeQueued(encoder_->frame_size);
}

absl::Status AudioEncoder::EncodeQueued(int least) {
  while (av_audio_fifo_size(queue_.get()) >= least) {
    const int count = std::min(av_audio_fifo_size(queue_.get()), encoder_->frame_size);
    ASSIGN_OR_RETURN(AvFramePtr frame, NewSamples(count));
    RETURN_IF_ERROR(
        CheckAv(av_audio_fifo_read(queue_.get(), reinterpret_cast<void**>(frame->data), count),
                "reading queued audio"));
    frame->pts = queue_time_;
    queue_time_ += count;
    RETURN_IF_ERROR(chunked_ ? chunked_->Encode(std::move(frame))
                             : EncodeFrame(*encoder_, frame.get(), sink_));
  }
  return absl::OkStatus();
}

}  // namespace transcoded

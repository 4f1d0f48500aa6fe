#include "codec/media/audio_conformer.h"

#include <algorithm>
#include <cstdlib>

#include "base/status_macros.h"

extern "C" {
#include <libavutil/opt.h>
}

namespace transcoded::media {
namespace {

// Timestamps jitter by less than this; a larger difference is a real gap or overlap.
constexpr Micros kSyncTolerance = std::chrono::milliseconds(30);
// A longer gap is left in the timestamps, so that a bad one cannot cost hours of encoding.
constexpr Micros kLongestSilence = std::chrono::minutes(10);

}  // namespace

AVChannelLayout UsualLayout(int channels) {
  constexpr uint64_t kMasks[] = {AV_CH_LAYOUT_MONO,         AV_CH_LAYOUT_STEREO,
                                 AV_CH_LAYOUT_SURROUND,     AV_CH_LAYOUT_4POINT0,
                                 AV_CH_LAYOUT_5POINT0_BACK, AV_CH_LAYOUT_5POINT1_BACK,
                                 AV_CH_LAYOUT_6POINT1,      AV_CH_LAYOUT_7POINT1};
  AVChannelLayout layout{};
  if (channels < 1 || channels > std::ssize(kMasks) ||
      av_channel_layout_from_mask(&layout, kMasks[channels - 1]) < 0) {
    av_channel_layout_default(&layout, channels);
  }
  return layout;
}

AudioConformer::AudioConformer(const Format& format, Sink sink)
    : format_(format),
      sink_(std::move(sink)),
      queue_(Allocated(
          av_audio_fifo_alloc(format.samples, format.layout.nb_channels, format.frame_size))) {}

absl::Status AudioConformer::Push(const AVFrame& frame, int64_t time) {
  RETURN_IF_ERROR(PrepareResampler(frame));
  const int64_t due = time - swr_get_delay(resampler_.get(), format_.sample_rate);
  RETURN_IF_ERROR(CatchUp(due));
  lateness_ = position_.value_or(due) - excess_ - due;
  return Resample(&frame);
}

absl::Status AudioConformer::PadUntil(int64_t time) {
  return position_.value_or(0) < time ? CatchUp(time) : absl::OkStatus();
}

absl::Status AudioConformer::Flush() {
  if (resampler_) RETURN_IF_ERROR(Resample(nullptr));
  return PassOnQueued(1);
}

absl::Status AudioConformer::PrepareResampler(const AVFrame& frame) {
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
    const bool as_many = layout.nb_channels == format_.layout.nb_channels;
    layout = as_many ? format_.layout : UsualLayout(layout.nb_channels);
  }
  SwrContext* resampler = nullptr;
  constexpr const char* kDoing = "the audio's channels or rate cannot be converted";
  RETURN_IF_ERROR(
      CheckAv(swr_alloc_set_opts2(&resampler, &format_.layout, format_.samples, format_.sample_rate,
                                  &layout, static_cast<AVSampleFormat>(frame.format),
                                  frame.sample_rate, 0, nullptr),
              kDoing, kBadInput));
  resampler_.reset(resampler);
  // Otherwise mixing down into floats can exceed full scale.
  RETURN_IF_ERROR(CheckAv(av_opt_set_double(resampler, "rematrix_maxval", 1, 0), kDoing));
  return CheckAv(swr_init(resampler), kDoing, kBadInput);
}

absl::Status AudioConformer::CatchUp(int64_t time) {
  const int64_t tolerance = position_ ? ToTicks(kSyncTolerance, time_base()) : 0;
  if (!position_) {
    position_ = format_.from_zero ? std::min<int64_t>(time, 0) : time;
    queue_time_ = std::max<int64_t>(*position_, 0);
  }
  const int64_t gap = time - (*position_ - excess_);
  if (std::abs(gap) <= tolerance) return absl::OkStatus();
  excess_ = std::max<int64_t>(*position_ - time, 0);

  ASSIGN_OR_RETURN(const AvFramePtr silence, NewSamples(format_.frame_size));
  RETURN_IF_ERROR(CheckAv(av_samples_set_silence(silence->extended_data, 0, silence->nb_samples,
                                                 silence->ch_layout.nb_channels, format_.samples),
                          "making silence"));
  const int64_t skipped = time - *position_ - ToTicks(kLongestSilence, time_base());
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

absl::Status AudioConformer::Resample(const AVFrame* frame) {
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

absl::StatusOr<AvFramePtr> AudioConformer::NewSamples(int count) const {
  AvFramePtr frame = NewAvFrame();
  frame->format = format_.samples;
  frame->sample_rate = format_.sample_rate;
  frame->ch_layout = format_.layout;
  frame->nb_samples = count;
  RETURN_IF_ERROR(CheckAv(av_frame_get_buffer(frame.get(), 0), "allocating audio"));
  return frame;
}

absl::Status AudioConformer::Queue(const AVFrame& samples, int count) {
  const int64_t overlap = std::min<int64_t>(excess_, count);
  excess_ -= overlap;
  const int64_t begin = position_.value_or(0);
  position_ = begin + count - overlap;
  const int64_t first = std::max<int64_t>(begin, 0);
  const int64_t kept = std::min(*position_, format_.end) - first;
  if (kept <= 0) return absl::OkStatus();

  const bool planar = av_sample_fmt_is_planar(format_.samples) != 0;
  const int channels = samples.ch_layout.nb_channels;
  const int64_t offset = (overlap + first - begin) * av_get_bytes_per_sample(format_.samples) *
                         (planar ? 1 : channels);
  void* planes[AV_NUM_DATA_POINTERS] = {};
  for (int i = 0; i < (planar ? channels : 1); ++i) planes[i] = samples.data[i] + offset;
  RETURN_IF_ERROR(
      CheckAv(av_audio_fifo_write(queue_.get(), planes, static_cast<int>(kept)), "queueing audio"));
  return PassOnQueued(format_.frame_size);
}

absl::Status AudioConformer::PassOnQueued(int least) {
  while (av_audio_fifo_size(queue_.get()) >= least) {
    const int count = std::min(av_audio_fifo_size(queue_.get()), format_.frame_size);
    ASSIGN_OR_RETURN(AvFramePtr frame, NewSamples(count));
    RETURN_IF_ERROR(
        CheckAv(av_audio_fifo_read(queue_.get(), reinterpret_cast<void**>(frame->data), count),
                "reading queued audio"));
    frame->pts = queue_time_;
    queue_time_ += count;
    RETURN_IF_ERROR(sink_(std::move(frame)));
  }
  return absl::OkStatus();
}

}  // namespace transcoded::media

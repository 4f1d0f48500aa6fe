#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "codec/media/ffmpeg.h"
#include "codec/plan/units.h"

extern "C" {
#include <libavutil/audio_fifo.h>
#include <libswresample/swresample.h>
}

namespace transcoded::media {

// The layout that AAC defines for so many channels. It owns no memory.
AVChannelLayout UsualLayout(int channels);

// Turns audio of any and changing format into frames of one, keeping it at its time: gaps become
// silence and overlaps are cut. Times are counted in the output's samples. Used by one thread.
class AudioConformer {
 public:
  struct Format {
    AVSampleFormat samples = AV_SAMPLE_FMT_FLTP;
    // It must own no memory.
    AVChannelLayout layout{};
    int sample_rate = 0;
    // Of every frame but the last.
    int frame_size = 0;
    // Audio before zero, and from here on, is left out.
    int64_t end = INT64_MAX;
    // Audio that starts late gets silence before it.
    bool from_zero = false;
  };
  using Sink = std::function<absl::Status(AvFramePtr)>;

  AudioConformer(const Format& format, Sink sink);

  absl::Status Push(const AVFrame& frame, int64_t time);
  // Adds silence, unless the audio has come so far.
  absl::Status PadUntil(int64_t time);
  absl::Status Flush();

  // How much later than its time the last frame was placed, so as to follow the one before.
  int64_t lateness() const { return lateness_; }

 private:
  AVRational time_base() const { return {1, format_.sample_rate}; }
  absl::Status PrepareResampler(const AVFrame& frame);
  // Null drains the resampler.
  absl::Status Resample(const AVFrame* frame);
  absl::Status CatchUp(int64_t time);
  absl::StatusOr<AvFramePtr> NewSamples(int count) const;
  absl::Status Queue(const AVFrame& samples, int count);
  absl::Status PassOnQueued(int least);

  Format format_;
  Sink sink_;
  std::unique_ptr<SwrContext, FreeByAddress<swr_free>> resampler_;
  // The format that the resampler takes; it has no samples.
  AvFramePtr input_format_;
  std::unique_ptr<AVAudioFifo, FreeByValue<av_audio_fifo_free>> queue_;
  // The time of the next sample to come out of the resampler.
  std::optional<int64_t> position_;
  // The time of the queue's first sample.
  int64_t queue_time_ = 0;
  // Samples to drop before any more are queued.
  int64_t excess_ = 0;
  int64_t lateness_ = 0;
};

}  // namespace transcoded::media

#pragma once

#include <memory>
#include <optional>

#include "codec/media/chunked_encoder.h"
#include "codec/media/ffmpeg.h"
#include "codec/plan/plan.h"

extern "C" {
#include <libavutil/audio_fifo.h>
#include <libswresample/swresample.h>
}

namespace transcoded {

// Encodes sound of any and changing format in one layout, keeping it at its time: gaps become
// silence and overlaps are cut. Times are counted in the output's samples. Used by one thread.
class AudioEncoder {
 public:
  // Sound before zero, and from `end` on, is left out. With `threads` above zero, AAC is encoded on
  // that many others, and its packets come seconds late.
  static absl::StatusOr<std::unique_ptr<AudioEncoder>> Open(const TrackPlan& track,
                                                            std::optional<Micros> end,
                                                            bool global_header, int threads,
                                                            PacketSink sink);
  AudioEncoder(const AudioEncoder&) = delete;
  AudioEncoder& operator=(const AudioEncoder&) = delete;

  const AVCodecContext& context() const { return *encoder_; }

  absl::Status Encode(const AVFrame& frame, int64_t time);
  absl::Status Flush();

 private:
  AudioEncoder() = default;

  absl::Status PrepareResampler(const AVFrame& frame);
  // Null drains the resampler.
  absl::Status Resample(const AVFrame* frame);
  absl::Status CatchUp(int64_t time);
  absl::StatusOr<AvFramePtr> NewSamples(int count) const;
  absl::Status Queue(const AVFrame& samples, int count);
  absl::Status EncodeQueued(int least);

  CodecContextPtr encoder_;
  PacketSink sink_;
  // When set, it does the encoding, and `encoder_` only describes it.
  std::unique_ptr<ChunkedEncoder> chunked_;
  std::unique_ptr<SwrContext, FreeByAddress<swr_free>> resampler_;
  // The format that the resampler takes; it has no samples.
  AvFramePtr input_format_;
  std::unique_ptr<AVAudioFifo, FreeByValue<av_audio_fifo_free>> queue_;
  int64_t end_ = INT64_MAX;
  // The time of the next sample to come out of the resampler.
  std::optional<int64_t> position_;
  // The time of the queue's first sample.
  int64_t queue_time_ = 0;
  // Samples to drop before any more are queued.
  int64_t excess_ = 0;
};

}  // namespace transcoded

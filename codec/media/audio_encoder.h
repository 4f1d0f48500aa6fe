#pragma once

#include <memory>
#include <optional>

#include "codec/media/audio_conformer.h"
#include "codec/media/audio_leveller.h"
#include "codec/media/chunked_encoder.h"
#include "codec/media/ffmpeg.h"
#include "codec/media/seam_aligner.h"
#include "codec/plan/plan.h"

namespace transcoded::media {

bool CanEncodeInChunks(const plan::TrackPlan& track);

// Encodes audio of any and changing format in one layout, as AudioConformer makes it. Times are
// counted in the output's samples. Used by one thread.
class AudioEncoder {
 public:
  // Audio before zero, and from `end` on, is left out. With `threads` above zero, a track that can
  // be encoded in chunks is encoded on that many others, and its packets come seconds late.
  static absl::StatusOr<std::unique_ptr<AudioEncoder>> Open(const plan::TrackPlan& track,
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

  absl::Status EncodeConformed(AvFramePtr frame);

  CodecContextPtr encoder_;
  PacketSink sink_;
  // When set, it does the encoding, and `encoder_` only describes it.
  std::unique_ptr<ChunkedEncoder> chunked_;
  std::unique_ptr<AudioConformer> conformer_;
  // When set, it comes before the conformer.
  std::unique_ptr<AudioLeveller> leveller_;
  // When set, it comes after the conformer, which then pads the audio up to `end_`.
  std::optional<SeamAligner> aligner_;
  int64_t end_ = 0;
};

}  // namespace transcoded::media

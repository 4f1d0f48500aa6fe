#pragma once

#include <functional>
#include <memory>

#include "codec/media/audio_encoder.h"
#include "codec/pipeline/track.h"

namespace transcoded::pipeline {

// What copied and encoded audio share: one of the input's tracks, its clock and its decoder. Time
// is counted in the output's samples.
class AudioTrack : public Track {
 public:
  bool IsComplete() const override { return complete_; }

 protected:
  using AudioSink = std::function<absl::Status(const AVFrame& frame, int64_t time)>;

  AudioTrack(const OutputContext& context, int track, int sample_rate);

  int64_t Place(int64_t stamp, int64_t duration);
  absl::StatusOr<std::unique_ptr<media::AudioEncoder>> OpenEncoder(const plan::TrackPlan& track,
                                                                   media::PacketSink sink) const;
  // The decoder follows the packets' codec.
  absl::Status Decode(const AVPacket& packet, const AudioSink& sink);
  absl::Status DrainDecoder(const AudioSink& sink);
  void CountSkippedPacket(const AVPacket* packet);
  void WarnOfSkippedPackets() const;

  OutputContext context_;
  const AVStream& stream_;
  AVRational time_base_;

 private:
  absl::Status OpenDecoder(const AVStream& carrier);
  absl::Status Send(const AVPacket* packet, const AudioSink& sink);

  media::TrackClock clock_;
  media::CodecContextPtr decoder_;
  int64_t skipped_packets_ = 0;
  // No audio that is wanted has come yet. A seek can land within a frame.
  bool before_start_;
  bool complete_ = false;
};

// Each adds one track to the output, and to `tracks` a reader for each of its sources.
absl::Status OpenCopiedAudio(const OutputContext& context, const plan::TrackPlan& plan,
                             Tracks& tracks);
absl::Status OpenEncodedAudio(const OutputContext& context, const plan::TrackPlan& plan,
                              Tracks& tracks);

}  // namespace transcoded::pipeline

#pragma once

#include <memory>

#include "codec/media/audio_encoder.h"
#include "codec/pipeline/track.h"

namespace transcoded::pipeline {

// One audio track of an output that is joined from pieces. Each piece is given exactly its samples,
// so nothing drifts, and it dips at a seam, so nothing clicks. Used by one thread.
class EditedAudio {
 public:
  // Adds the track to the output.
  static absl::StatusOr<std::unique_ptr<EditedAudio>> Open(const OutputContext& context,
                                                           const plan::TrackPlan& track,
                                                           const AVStream& source);

  // How a piece's track must be read for Add.
  static plan::TrackPlan AsSamples(plan::TrackPlan track);

  void BeginPiece(const plan::Piece& piece, bool seam_before, bool seam_after);
  absl::Status Add(const AVPacket& samples);
  // Adds silence up to this time on the output's clock, or to the end of the piece.
  absl::Status PadUntil(Micros time);
  absl::Status Finish() { return encoder_->Flush(); }

 private:
  explicit EditedAudio(const plan::TrackPlan& track)
      : channels_(track.channels), time_base_{1, track.sample_rate} {}

  // Null is silence.
  absl::Status Encode(const uint8_t* samples, int64_t count);

  int channels_;
  AVRational time_base_;
  std::unique_ptr<media::AudioEncoder> encoder_;
  media::ParametersPtr parameters_;
  int output_track_ = 0;
  // In samples of the output.
  int64_t position_ = 0;
  int64_t piece_begin_ = 0;
  int64_t piece_end_ = 0;
  bool seam_before_ = false;
  bool seam_after_ = false;
};

}  // namespace transcoded::pipeline

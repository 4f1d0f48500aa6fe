#pragma once

// The readers of one piece's video.

#include <memory>

#include "codec/pipeline/video_outputs.h"
#include "codec/stage/decode_times.h"

namespace transcoded::pipeline {

// The frames of the joined video, counted at its constant rate, that a task takes from a piece.
struct FrameRange {
  int64_t begin = 0;
  int64_t end = 0;
};

// Decodes the piece, and gives the outputs exactly those frames. `context` is the piece's own. What
// it is given by reference must outlive it.
absl::StatusOr<std::unique_ptr<Track>> OpenDecodedPiece(const OutputContext& context,
                                                        const plan::Piece& piece, FrameRange frames,
                                                        VideoOutputs& outputs);

// The copied video of one output, across its pieces.
struct CopiedPieces {
  OutputContext context;
  const plan::VideoPlan& video;
  stage::DecodeTimes times;
};

// The piece begins and ends at keyframes.
std::unique_ptr<Track> MakeCopiedPiece(const OutputContext& context, const plan::Piece& piece,
                                       CopiedPieces& output);

}  // namespace transcoded::pipeline

#pragma once

#include <span>

#include "codec/pipeline/input.h"

namespace transcoded::pipeline {

// Finds the span of each input that a piece is taken from, since headers count the padding of the
// sound, or say nothing. For a copy it also finds the keyframes that bound each piece.
absl::Status MeasurePieces(std::span<const plan::PieceRequest> pieces, bool copied,
                           media::ProgressTracker& tracker, ProbedInput& input);

// Finds where the video and the sound end in Matroska, FLV and MPEG-TS. These give only the latest
// end of all, which may be a subtitle's. Only the last seconds are read, so sound that ends long
// before the video is not found.
absl::Status MeasureTrackEnds(media::ProgressTracker& tracker, ProbedInput& input);

}  // namespace transcoded::pipeline

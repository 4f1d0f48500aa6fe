#pragma once

#include <span>

#include "codec/pipeline/input.h"

namespace transcoded::pipeline {

// Finds the span of each input that a piece is taken from, since headers count the padding of the
// sound, or say nothing. For a copy it also finds the keyframes that bound each piece.
absl::Status MeasurePieces(std::span<const plan::PieceRequest> pieces, bool copied,
                           media::ProgressTracker& tracker, ProbedInput& input);

}  // namespace transcoded::pipeline

#pragma once

#include "codec/pipeline/track.h"

namespace transcoded::pipeline {

// Compares how far each finished picture and audio track reaches with the plan's duration. Where
// one ends early, a second reading of the input finds out why:
// - The input is cut short: that is a warning.
// - The track simply ends before the others: that is no fault.
// - The input has more, and no damage was found that explains its loss: kOutputMismatch.
// It also warns of a fade that misses the end. The output must have all of the plan's tracks, and
// reach at least to `from`.
absl::Status CheckLengths(const OutputContext& context, const plan::SourceInfo& source,
                          Micros from = {});

// After CheckLengths, for an output with video: whether a fade, new sound or a subtitle file was
// planned for another end than the tracks have.
bool WereEndsMisjudged(const OutputContext& context);

}  // namespace transcoded::pipeline

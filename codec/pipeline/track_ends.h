#pragma once

#include "codec/pipeline/input.h"

namespace transcoded::pipeline {

// Finds where the video and the sound end in Matroska, FLV and MPEG-TS. These state only the latest
// end of all, which may be a subtitle's. Only the last seconds are read, so sound that ends long
// before the video is not found.
absl::Status MeasureEndsFromTail(media::ProgressTracker& tracker, ProbedInput& input);

// Finds the same, and the duration, by timing every packet that the request's task will read. That
// holds where the input states no length, or its clock leaps. Nothing changes if the input goes on
// beyond the request's end, or cannot be read twice.
absl::Status MeasureEndsByReading(const plan::Request& request, media::ProgressTracker& tracker,
                                  ProbedInput& input);

}  // namespace transcoded::pipeline

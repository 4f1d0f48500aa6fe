#pragma once

#include <span>

#include "codec/pipeline/input.h"

namespace transcoded::pipeline {

// Finds where the video and the sound end in Matroska, FLV and MPEG-TS. These state only the latest
// end of all, which may be a subtitle's. Only the last seconds are read, so sound that ends long
// before the video is not found.
absl::Status MeasureEndsFromTail(media::ProgressTracker& tracker, ProbedInput& input);

// Times every packet that the job's task will read. That gives the ends that are not yet known,
// and corrects them and the duration if the clock leaps or the input outlasts its header. Nothing
// changes if the input goes on beyond the job's end, or has no timestamps.
absl::Status MeasureEndsByReading(std::span<const plan::Request> requests,
                                  media::ProgressTracker& tracker, ProbedInput& input);

// Sets the source's `video_end`, without decoding. `from_tail` reads only from the last keyframe
// before the end that the input states, and so takes its clock to be steady.
absl::Status MeasureVideoEnd(const plan::Request& request, bool from_tail,
                             media::ProgressTracker& tracker, ProbedInput& input);

}  // namespace transcoded::pipeline

#pragma once

#include "codec/pipeline/input.h"

namespace transcoded::pipeline {

// What lies within the black bars that the whole of the input's video has, in pixels of the upright
// source. It is empty when there is nothing to take off. Decodes in software, so that every device
// finds the same.
absl::StatusOr<plan::Rect> FindPicture(const ProbedInput& input, const plan::Limits& limits,
                                       int threads, media::ProgressTracker& tracker);

}  // namespace transcoded::pipeline

#pragma once

#include <span>

#include "codec/plan/plan.h"

namespace transcoded::plan {

// For a request with a frame count: makes `video` take so many frames, evenly spread over the part
// of the video that the plan covers.
absl::Status SpreadFrames(const SourceInfo& source, const Request& request, const Plan& plan,
                          VideoPlan& video);

// Refuses a job whose result would have more times to list than it can hold.
absl::Status CheckListedFrames(std::span<const Plan> plans);

// The error for such a job.
absl::Status TooManyFrames();

}  // namespace transcoded::plan

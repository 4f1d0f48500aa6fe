#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "codec/plan/plan.h"

namespace transcoded::plan {

// The cap of a rung that was given none. `bitrate` is its average, or zero at a constant quality.
int64_t UsualCap(int64_t bitrate, double pixels, double frame_rate);

// The renditions that a request's ladder stands for, largest first, each with a name.
absl::StatusOr<std::vector<RenditionRequest>> ExpandLadder(const VideoPlan& video,
                                                           const Request& request, Notes& notes);

}  // namespace transcoded::plan

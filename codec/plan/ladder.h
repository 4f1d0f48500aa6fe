#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "codec/plan/plan.h"

namespace transcoded::plan {

// The renditions that a request's ladder stands for, largest first, each with a name.
absl::StatusOr<std::vector<RenditionRequest>> ExpandLadder(const VideoPlan& video,
                                                           const Request& request, Notes& notes);

}  // namespace transcoded::plan

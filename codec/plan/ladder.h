#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "codec/plan/request.h"
#include "codec/plan/source_info.h"

namespace transcoded {

// The renditions that a request's ladder stands for, largest first, each with a name.
absl::StatusOr<std::vector<RenditionRequest>> ExpandLadder(const VideoInfo& source,
                                                           const Request& request,
                                                           std::vector<std::string>& notes);

}  // namespace transcoded

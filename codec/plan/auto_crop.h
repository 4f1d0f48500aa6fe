#pragma once

#include "codec/plan/plan.h"

namespace transcoded::plan {

// Replaces `crop_auto` with the crop that takes off the bars, if any have been found. Refuses a
// request that cannot be cropped in that way.
absl::StatusOr<Request> ResolveAutoCrop(const SourceInfo& source, Request request);

}  // namespace transcoded::plan

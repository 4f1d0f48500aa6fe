#pragma once

#include <string>

#include "codec/plan/plan.h"

namespace transcoded::plan {

// Plans the HLS or DASH output called `name`, and gives each of the request's renditions the
// keyframe interval that its segments need. `frame_rate` is the output's, if it has video.
absl::StatusOr<PackagePlan> PlanPackage(const std::string& name, Container container,
                                        std::optional<AVRational> frame_rate, Request& request);

// What makes the poster of a plan's largest rendition.
Request PosterRequest(const Plan& plan, Request request);

}  // namespace transcoded::plan

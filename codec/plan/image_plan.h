#pragma once

#include "codec/plan/plan.h"

namespace transcoded::plan {

// Completes a plan for stills, an animation, an array or sprites, whose container and times are
// set.
absl::Status PlanImages(const SourceInfo& source, const Request& request,
                        const std::string& file_name, const Limits& limits, Plan& plan);

// For a request with a sprite interval: adds a last variant, of thumbnails.
absl::Status AddSpritesToPackage(const SourceInfo& source, const Request& request,
                                 const std::string& playlist, const Limits& limits, Plan& plan);

}  // namespace transcoded::plan

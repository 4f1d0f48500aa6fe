#pragma once

#include "codec/plan/plan.h"

namespace transcoded {

// Decides on everything but the main video: fills `plan.tracks`, and notes what is dropped.
absl::Status PlanTracks(const SourceInfo& source, const Request& request, Plan& plan);

}  // namespace transcoded

#pragma once

#include "codec/plan/plan.h"

namespace transcoded::plan {

// Adds the audio tracks to the plan, each copied or encoded.
absl::Status PlanAudio(const SourceInfo& source, const Request& request, Plan& plan);

}  // namespace transcoded::plan

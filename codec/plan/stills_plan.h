#pragma once

#include "codec/plan/plan.h"

namespace transcoded::plan {

// Completes a plan whose container is JPEG or PNG, and whose times are set.
absl::Status PlanStills(const SourceInfo& source, const Request& request,
                        const std::string& file_name, const Limits& limits, Plan& plan);

}  // namespace transcoded::plan

#pragma once

// Outputs that need to know where the shots begin.

#include "codec/plan/plan.h"

namespace transcoded::plan {

// They get H.264's colours, so that one set of thresholds suits HDR and full range too.
absl::StatusOr<RenditionPlan> PlanShotThumbnails(const VideoPlan& video, const Limits& limits);

// Completes a plan for a list of shots, whose container and times are set.
absl::Status PlanShotList(const SourceInfo& source, const Request& request,
                          const std::string& file_name, const Limits& limits, Plan& plan);

// For clips by shot, once their video is planned.
absl::Status PlanShotMarks(const Limits& limits, Plan& plan);

}  // namespace transcoded::plan

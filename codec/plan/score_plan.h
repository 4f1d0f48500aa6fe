#pragma once

#include "codec/plan/plan.h"

namespace transcoded::plan {

// The size at which a scored rendition meets its source: what its frame would be had the picture
// not been made smaller.
Size ScoredSize(const VideoInfo& source, const RenditionPlan& rendition);

// Whether `even` is `odd` but for its odd last row or column.
bool IsWithoutOddEdge(Size even, Size odd);

// Marks the renditions that the request wants scored, and refuses any that cannot be.
absl::Status PlanScores(const Request& request, Plan& plan);

// Completes a plan for an output of scores, whose container and times are set.
absl::Status PlanComparison(const SourceInfo& source, const Request& request,
                            const std::string& file_name, const Limits& limits, Plan& plan);

// Deinterlacing by frame would leave every second field unscored. Only for a job's one output, as
// all outputs share the deinterlacer.
void KeepScoredFieldsWoven(Plan& plan);

}  // namespace transcoded::plan

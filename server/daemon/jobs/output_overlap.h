#pragma once

#include <vector>

#include "server/daemon/jobs/job.h"

namespace transcoded::jobs {

// The files of each output, as far as the request alone tells.
PlanSummaries ExpectedFiles(const std::vector<JobOutput>& outputs);

// Refuses two outputs that could write the same file. The client keeps its own outputs apart, since
// only it knows their folders.
absl::Status CheckNoOverlap(const Services& services, const std::vector<JobOutput>& outputs,
                            const PlanSummaries& files);

}  // namespace transcoded::jobs

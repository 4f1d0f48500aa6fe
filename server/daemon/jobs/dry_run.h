#pragma once

#include "server/daemon/jobs/job.h"

namespace transcoded::jobs {

// What the job would do, and where. It needs its plans.
absl::StatusOr<v1::TranscodeResult> DryRun(const Job& job);

}  // namespace transcoded::jobs

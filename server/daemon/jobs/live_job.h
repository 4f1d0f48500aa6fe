#pragma once

#include "server/daemon/jobs/job.h"

namespace transcoded::jobs {

// Runs a live channel in a process of its own, and its video on workers.
absl::StatusOr<v1::TranscodeResult> RunLiveJob(Job& job);

}  // namespace transcoded::jobs

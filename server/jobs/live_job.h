#pragma once

#include "server/jobs/job.h"

namespace transcoded {

// Pipes the input to a worker as it arrives, and the output back as it is made.
absl::StatusOr<v1::TranscodeResult> RunLiveJob(Job& job);

}  // namespace transcoded

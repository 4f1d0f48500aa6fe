#pragma once

#include "server/jobs/job.h"

namespace transcoded {

absl::Status RunToEnd(Task& task, Call& call);

// Takes the input whole, runs the job's tasks, and joins and delivers their output.
absl::StatusOr<v1::TranscodeResult> RunFileJob(Job& job);

}  // namespace transcoded

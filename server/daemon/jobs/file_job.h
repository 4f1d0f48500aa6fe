#pragma once

#include "server/daemon/jobs/job.h"
#include "server/daemon/jobs/job_workspaces.h"
#include "server/daemon/jobs/journal.h"

namespace transcoded::jobs {

// Takes the input whole, and runs the job's steps: inspect, analyse if need be, parts, join and
// publish. A job that is not split has one task in place of the parts and the join.

// For a call. It leaves nothing behind but the outputs.
absl::StatusOr<v1::TranscodeResult> RunFileJob(Job& job);

// For a durable job, which goes on from what its workspaces and its journal hold.
absl::StatusOr<v1::TranscodeResult> RunFileJob(Job& job, JobWorkspaces& workspaces,
                                               Journal& journal);

}  // namespace transcoded::jobs

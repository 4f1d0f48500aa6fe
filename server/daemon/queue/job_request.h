#pragma once

// Checks a client's requests, and puts them in the store's terms.

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/daemon/jobs/request.h"
#include "server/daemon/store/job_record.h"
#include "transcode/v1/job.pb.h"

namespace transcoded::queue {

namespace v1 = transcode::v1;

// Checks all that does not depend on the node.
absl::StatusOr<store::NewJob> ToNewJob(const std::string& owner,
                                       const v1::CreateJobRequest& request,
                                       const std::vector<jobs::JobOutput>& outputs);

absl::StatusOr<store::JobFilter> ToFilter(const v1::ListJobsRequest& request);

}  // namespace transcoded::queue

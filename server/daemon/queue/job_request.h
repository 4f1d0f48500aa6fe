#pragma once

// Between the API's messages and the store's records.

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/daemon/store/job_record.h"
#include "transcode/v1/job.pb.h"

namespace transcoded {

namespace v1 = transcode::v1;

// Checks all that does not depend on the node.
absl::StatusOr<NewJob> ToNewJob(const std::string& owner, const v1::CreateJobRequest& request);

absl::StatusOr<JobFilter> ToFilter(const v1::ListJobsRequest& request);

// With its secrets.
absl::StatusOr<v1::CreateJobRequest> RequestOf(const JobRecord& record);

// Without them.
absl::StatusOr<v1::Job> ToJobMessage(const JobRecord& record);
v1::TranscodeStart Redacted(v1::TranscodeStart start);

// A failure, as it is stored.
std::string ToOutcome(const absl::Status& failure);

}  // namespace transcoded

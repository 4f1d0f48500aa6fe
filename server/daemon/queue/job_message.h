#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "server/daemon/store/job_record.h"
#include "transcode/v1/job.pb.h"

namespace transcoded::queue {

namespace v1 = transcode::v1;

// The request of a stored job, with its secrets.
absl::StatusOr<v1::CreateJobRequest> RequestOf(const store::JobRecord& record);

// A stored job as the API shows it, without them.
absl::StatusOr<v1::Job> ToJobMessage(const store::JobRecord& record);

// A failure, as it is stored for that.
std::string ToOutcome(const absl::Status& failure);

}  // namespace transcoded::queue

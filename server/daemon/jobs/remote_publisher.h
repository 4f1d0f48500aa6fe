#pragma once

#include <memory>
#include <string>
#include <vector>

#include "server/daemon/jobs/publisher.h"

namespace transcoded::jobs {

// Uploads the files. S3 stages them as unfinished uploads, unless they are all that a call makes;
// any other server gets plain PUTs.
absl::StatusOr<std::unique_ptr<Publisher>> OpenRemotePublisher(const PublishContext& context,
                                                               const JobOutput& output);

// Refuses a file job's URLs for all that can be told without contacting anyone.
absl::Status CheckUrls(const Services& services, const v1::TranscodeStart& start,
                       const std::vector<JobOutput>& outputs);

// The publisher's Abort, for a job whose workspace may be gone. Any machine may repeat it.
void AbortUploads(const Services& services, const std::string& url,
                  const stored::StagedOutput& staged);

}  // namespace transcoded::jobs

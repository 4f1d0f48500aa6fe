#pragma once

#include <memory>

#include "server/daemon/jobs/publisher.h"

namespace transcoded::jobs {

// Renames the files into a folder under a media root. For a job with several outputs it keeps the
// files that they replace, so that a commit can be undone.
absl::StatusOr<std::unique_ptr<Publisher>> OpenFolderPublisher(const PublishContext& context,
                                                               const JobOutput& output);

}  // namespace transcoded::jobs

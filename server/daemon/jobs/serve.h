#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/common/system/waker.h"
#include "server/daemon/jobs/caller.h"
#include "server/daemon/jobs/services.h"

namespace transcoded::jobs {

// The calls that may take time. Each blocks its thread until the call is over, and leaves nothing
// behind when it fails. `waker` is the one that the caller's transport wakes, and `client` is the
// caller's name.

absl::Status ServeTranscode(const Services& services, Caller& caller,
                            std::shared_ptr<system::Waker> waker, std::string client = {});

// A probe's messages arrive as a transcode's would: a `start` that holds only the path, or bytes.
absl::StatusOr<v1::ProbeResponse> ServeProbe(const Services& services, Caller& caller,
                                             std::shared_ptr<system::Waker> waker,
                                             std::string client);

absl::StatusOr<v1::StatPathsResponse> ServeStatPaths(const Services& services,
                                                     const v1::StatPathsRequest& request);

absl::StatusOr<v1::ListFilesResponse> ServeListFiles(const Services& services,
                                                     const v1::ListFilesRequest& request);

}  // namespace transcoded::jobs

#pragma once

#include "absl/status/statusor.h"
#include "base/unique_fd.h"
#include "server/daemon/jobs/services.h"
#include "transcode/worker/channel.pb.h"

namespace transcoded::jobs {

// Whether an RTMP listener takes a sender that has its key but names another application.
enum class OtherApplications { kRefused, kTakenUntilPortIsShared };

// Takes the endpoint's stream key or stream ID on its port, until the returned link to the port's
// gateway is closed. The link is invalid for a source that needs no gateway. It can take a second
// to find that the key or the port is in use.
absl::StatusOr<UniqueFd> OpenListener(const Services& services,
                                      const transcode::worker::LiveEndpoint& endpoint,
                                      OtherApplications others);

}  // namespace transcoded::jobs

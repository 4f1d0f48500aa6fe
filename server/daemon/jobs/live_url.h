#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "server/daemon/jobs/services.h"
#include "transcode/worker/channel.pb.h"

namespace transcoded::jobs {

enum class LiveEnd { kSource, kPush };

// Reads an srt, rtmp or udp URL, refuses what the daemon may not do, and looks the host up. No
// failure quotes more of it than the scheme, host and port.
absl::StatusOr<transcode::worker::LiveEndpoint> ResolveLiveUrl(const std::string& text,
                                                               LiveEnd which,
                                                               const Services& services);

}  // namespace transcoded::jobs

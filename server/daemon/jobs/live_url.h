#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "server/daemon/jobs/services.h"
#include "transcode/worker/channel.pb.h"

namespace transcoded::jobs {

enum class LiveEnd { kSource, kPush };

// Reads a live URL, and refuses what the daemon may not do. It looks up only a listener's host: the
// channel looks up a server's at each attempt. No failure quotes more of the URL than the scheme,
// host and port.
absl::StatusOr<transcode::worker::LiveEndpoint> ResolveLiveUrl(const std::string& text,
                                                               LiveEnd which,
                                                               const Services& services);

// Whether a source with this URL waits for a sender.
bool IsListenerUrl(const std::string& text);

}  // namespace transcoded::jobs

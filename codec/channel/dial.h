#pragma once

// Outgoing connections. No failure quotes more of an endpoint than its origin.

#include <functional>
#include <memory>
#include <string>

#include "codec/channel/transport.h"

namespace transcoded::channel {

// Asked many times a second during a wait, on the thread that waits. True ends the wait.
using Abandoned = std::function<bool()>;

// One attempt: it looks the host up, and tries each address. For RTSP it gives a bare connection.
// Only REMOTE_UNAVAILABLE is worth another attempt at once.
absl::StatusOr<std::unique_ptr<Transport>> Dial(const Endpoint& endpoint,
                                                Transport::Direction direction, Micros deadline,
                                                const Abandoned& abandoned);

// The failure for a connection whose Read or Write gave `result`.
absl::Status Broken(const std::string& origin, int result);

}  // namespace transcoded::channel

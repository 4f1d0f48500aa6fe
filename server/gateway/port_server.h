#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "server/gateway/refusal_log.h"
#include "server/gateway/route.h"

namespace transcoded::gateway {

// Listens on a port, on threads of its own. Destroying it closes every connection and the port.
class PortServer {
 public:
  virtual ~PortServer() = default;
};

// Both listen at `endpoint`'s address. `routes` and `refusals` must outlive the server.
absl::StatusOr<std::unique_ptr<PortServer>> StartRtmpServer(
    const transcode::worker::LiveEndpoint& endpoint, const RouteTable& routes,
    RefusalLog& refusals);
absl::StatusOr<std::unique_ptr<PortServer>> StartSrtServer(
    const transcode::worker::LiveEndpoint& endpoint, const RouteTable& routes,
    RefusalLog& refusals);

}  // namespace transcoded::gateway

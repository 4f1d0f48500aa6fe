#pragma once

#include "codec/channel/transport.h"

namespace transcoded::channel {

// Fails once the endpoint's gateway has died, after which no sender can come. An endpoint without a
// gateway passes.
absl::Status CheckGateway(const Endpoint& endpoint);

// An RTMP or SRT listener. Open waits for the next sender that the port's gateway has admitted, and
// Read gives its FLV or MPEG-TS. Fails as CheckGateway does.
absl::StatusOr<std::unique_ptr<Transport>> MakeGatewayTransport(const Endpoint& endpoint,
                                                                std::function<bool()> abandoned);

}  // namespace transcoded::channel

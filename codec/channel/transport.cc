#include "codec/channel/transport.h"

#include "codec/channel/gateway_transport.h"

namespace transcoded::channel {

absl::StatusOr<std::unique_ptr<Transport>> MakeTransport(const Endpoint& endpoint,
                                                         std::function<bool()> abandoned) {
  if (endpoint.gateway >= 0) return MakeGatewayTransport(endpoint, std::move(abandoned));
  if (endpoint.protocol == Endpoint::Protocol::kSrt)
    return MakeSrtTransport(endpoint, std::move(abandoned));
  return MakeLibavTransport(endpoint, std::move(abandoned));
}

}  // namespace transcoded::channel

#include "codec/channel/transport.h"

namespace transcoded::channel {

absl::StatusOr<std::unique_ptr<Transport>> MakeTransport(const Endpoint& endpoint,
                                                         std::function<bool()> abandoned) {
  if (endpoint.protocol == Endpoint::Protocol::kSrt)
    return MakeSrtTransport(endpoint, std::move(abandoned));
  return MakeLibavTransport(endpoint, std::move(abandoned));
}

}  // namespace transcoded::channel

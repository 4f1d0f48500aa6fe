#include "server/channel/endpoint_proto.h"

namespace transcoded::channel {

Endpoint EndpointOf(const transcode::worker::LiveEndpoint& end,
                    std::span<const UniqueFd> descriptors) {
  const bool linked = end.has_gateway() && end.gateway() < descriptors.size();
  return {.protocol = static_cast<Endpoint::Protocol>(end.protocol()),
          .listens = end.listens(),
          .gateway = linked ? descriptors[end.gateway()].get() : -1,
          .address = end.address(),
          .multicast = end.multicast(),
          .port = end.port(),
          .origin = end.origin(),
          .passphrase = end.passphrase(),
          .key_bytes = end.key_bytes(),
          .latency = Micros(end.latency_us()),
          .stream = end.stream(),
          .application = end.application()};
}

}  // namespace transcoded::channel

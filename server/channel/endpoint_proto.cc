#include "server/channel/endpoint_proto.h"

#include "server/common/remote/authorities.h"

namespace transcoded::channel {

Endpoint EndpointOf(const transcode::worker::LiveEndpoint& end,
                    std::span<const UniqueFd> descriptors) {
  const bool linked = end.has_gateway() && end.gateway() < descriptors.size();
  return {.protocol = static_cast<Endpoint::Protocol>(end.protocol()),
          .listens = end.listens(),
          .gateway = linked ? descriptors[end.gateway()].get() : -1,
          .host = end.host(),
          .address = end.address(),
          .multicast = end.multicast(),
          .port = end.port(),
          .origin = end.origin(),
          .tls = end.tls(),
          .authorities = end.tls() ? remote::AuthoritiesWith(end.ca_file()) : "",
          .passphrase = end.passphrase(),
          .key_bytes = end.key_bytes(),
          .latency = Micros(end.latency_us()),
          .stream = end.stream(),
          .application = end.application()};
}

}  // namespace transcoded::channel

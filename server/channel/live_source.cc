#include "server/channel/live_source.h"

#include "base/status_macros.h"
#include "codec/channel/network_source.h"
#include "server/channel/endpoint_proto.h"
#include "server/channel/hls/http_puller.h"
#include "server/channel/rtsp/rtsp_puller.h"

namespace transcoded::channel {

absl::StatusOr<std::unique_ptr<LiveSource>> MakeLiveSource(
    const transcode::worker::LiveEndpoint& end, std::span<const UniqueFd> descriptors,
    std::optional<Micros> reconnect_timeout, const plan::Limits& limits,
    media::ProgressTracker& tracker) {
  using transcode::worker::LiveEndpoint;
  if (end.protocol() != LiveEndpoint::RTSP && end.protocol() != LiveEndpoint::HTTP) {
    return MakeNetworkSource(EndpointOf(end, descriptors), reconnect_timeout, tracker);
  }
  ASSIGN_OR_RETURN(UrlParts url, UrlParts::Parse(end.url()));
  remote::NetworkOptions network{.ca_file = end.ca_file()};
  for (const std::string& host : end.allowed_hosts()) RETURN_IF_ERROR(network.hosts.Add(host));
  return MakePulledSource(end.protocol() == LiveEndpoint::RTSP
                              ? MakeRtspPuller(std::move(url), std::move(network))
                              : MakeHttpPuller(std::move(url), std::move(network), limits),
                          Delivery::kStreamed, reconnect_timeout, tracker);
}

}  // namespace transcoded::channel

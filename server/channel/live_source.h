#pragma once

#include <memory>
#include <optional>
#include <span>

#include "base/unique_fd.h"
#include "codec/channel/source.h"
#include "codec/plan/request.h"
#include "transcode/worker/channel.pb.h"

namespace transcoded::channel {

// The source for an endpoint of any protocol. The arguments are those of EndpointOf and of
// MakeNetworkSource.
absl::StatusOr<std::unique_ptr<LiveSource>> MakeLiveSource(
    const transcode::worker::LiveEndpoint& end, std::span<const UniqueFd> descriptors,
    std::optional<Micros> reconnect_timeout, const plan::Limits& limits,
    media::ProgressTracker& tracker);

}  // namespace transcoded::channel

#pragma once

#include <span>

#include "base/unique_fd.h"
#include "codec/channel/endpoint.h"
#include "transcode/worker/channel.pb.h"

namespace transcoded::channel {

// `descriptors` are those that came with the command. They must outlive the result.
Endpoint EndpointOf(const transcode::worker::LiveEndpoint& end,
                    std::span<const UniqueFd> descriptors);

}  // namespace transcoded::channel

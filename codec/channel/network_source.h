#pragma once

// Live sources over SRT, RTMP, RTMPS and UDP.

#include <memory>

#include "codec/channel/endpoint.h"
#include "codec/channel/source.h"

namespace transcoded::channel {

// A listener waits for its first sender for ever. After that the source may stay away for
// `reconnect_timeout`. Without one it is waited for for ever, even if it has never answered. A
// process may have several, each used by a thread of its own.
std::unique_ptr<LiveSource> MakeNetworkSource(Endpoint endpoint,
                                              std::optional<Micros> reconnect_timeout,
                                              media::ProgressTracker& tracker);

}  // namespace transcoded::channel

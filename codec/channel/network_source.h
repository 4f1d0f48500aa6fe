#pragma once

// Live sources over SRT, RTMP and UDP.

#include <memory>

#include "codec/channel/endpoint.h"
#include "codec/channel/source.h"

namespace transcoded::channel {

// A listener waits for its first sender for ever. After that the source may stay away for
// `reconnect_timeout`. It takes over libav's log, so the process must have no other use for that.
std::unique_ptr<LiveSource> MakeNetworkSource(Endpoint endpoint, Micros reconnect_timeout,
                                              media::ProgressTracker& tracker);

}  // namespace transcoded::channel

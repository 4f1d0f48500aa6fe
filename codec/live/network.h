#pragma once

// Live sources and pushes over SRT, RTMP and UDP.

#include <memory>

#include "codec/live/endpoint.h"
#include "codec/live/source.h"

namespace transcoded {

// A listener waits for its first sender for ever. After that the source may stay away for
// `reconnect_timeout`. It takes over libav's log, so the process must have no other use for that.
std::unique_ptr<LiveSource> MakeNetworkSource(Endpoint endpoint, Micros reconnect_timeout,
                                              ProgressTracker& tracker);

// Takes one file, and connects when that is created.
std::unique_ptr<Destination> MakePushDestination(Endpoint endpoint, ProgressTracker& tracker);

}  // namespace transcoded

#pragma once

// Live pushes over SRT, RTMP and RTMPS.

#include <memory>

#include "codec/channel/endpoint.h"
#include "codec/media/byte_io.h"

namespace transcoded::channel {

// Takes one file at a time, and connects whenever one is created. It tries at least once, and again
// for as long as `patience`.
std::unique_ptr<media::Destination> MakePushDestination(Endpoint endpoint, Micros patience,
                                                        media::ProgressTracker& tracker);

}  // namespace transcoded::channel

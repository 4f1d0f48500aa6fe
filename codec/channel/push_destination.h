#pragma once

// Live pushes over SRT and RTMP.

#include <memory>

#include "codec/channel/endpoint.h"
#include "codec/media/byte_io.h"

namespace transcoded::channel {

// Takes one file, and connects when that is created.
std::unique_ptr<media::Destination> MakePushDestination(Endpoint endpoint,
                                                        media::ProgressTracker& tracker);

}  // namespace transcoded::channel

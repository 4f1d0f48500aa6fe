#pragma once

// Live pushes over SRT and RTMP.

#include <memory>

#include "codec/channel/endpoint.h"
#include "codec/media/byte_io.h"

namespace transcoded {

// Takes one file, and connects when that is created.
std::unique_ptr<Destination> MakePushDestination(Endpoint endpoint, ProgressTracker& tracker);

}  // namespace transcoded

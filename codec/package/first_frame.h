#pragma once

#include <cstdint>

#include "codec/media/ffmpeg.h"

namespace transcoded::package {

// How many of a video segment's bytes, from its beginning, a player needs to show its first frame.
int64_t BytesThroughFirstFrame(media::Bytes segment, bool ts);

}  // namespace transcoded::package

#pragma once

#include <vector>

#include "codec/media/ffmpeg.h"

namespace transcoded {

// MP4's configuration record (hvcC) for HEVC whose header has start codes.
absl::StatusOr<std::vector<uint8_t>> MakeHevcRecord(const AVCodecParameters& video);

}  // namespace transcoded

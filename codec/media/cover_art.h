#pragma once

#include "codec/media/ffmpeg.h"
#include "codec/plan/plan.h"

namespace transcoded::media {

// Adds a stream for each of the plan's covers. Returns the packets to write after the header.
absl::StatusOr<std::vector<PacketPtr>> AddCoverArt(const AVFormatContext& source,
                                                   const plan::Plan& plan, AVFormatContext& to);

}  // namespace transcoded::media

#pragma once

#include "codec/media/ffmpeg.h"

namespace transcoded::package {

// A frame of silence that may stand anywhere among a track's own. Its duration is in samples.
absl::StatusOr<media::PacketPtr> SilentPacket(const AVCodecParameters& audio);

}  // namespace transcoded::package

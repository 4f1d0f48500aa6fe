#pragma once

#include <string>

#include "codec/media/ffmpeg.h"

namespace transcoded::package {

// A track's codec as RFC 6381 writes it, such as "avc1.64001f". `beginning` is the start of what
// was muxed: an MP4's header, or a transport stream's first video packet.
absl::StatusOr<std::string> CodecString(const AVCodecParameters& parameters,
                                        media::Bytes beginning);

}  // namespace transcoded::package

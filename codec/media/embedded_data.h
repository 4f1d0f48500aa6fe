#pragma once

// Captions and HDR metadata inside compressed video. NVDEC drops them, and encoders differ in what
// they can write, so they are read from packets and added to packets here.

#include <cstdint>
#include <vector>

#include "codec/media/ffmpeg.h"
#include "codec/plan/color.h"
#include "codec/plan/geometry.h"

namespace transcoded::media {

// CEA-608 and CEA-708 data as ATSC A/53 carries it: three bytes a construct.
using Captions = std::vector<uint8_t>;

inline constexpr size_t kMostCaptionBytesInAFrame = 31 * 3;

// From one packet of H.264 or HEVC with start codes, MPEG-2 or AV1. Any bytes are safe to pass.
Captions ExtractCaptions(AVCodecID codec, Bytes packet);

// What a packet of H.264 or HEVC with start codes says of itself. Any bytes are safe to pass.
plan::Orientation ExtractOrientation(AVCodecID codec, Bytes packet);

// Whether such a packet says that its picture holds both views of a 3D video.
bool PacksTwoViews(AVCodecID codec, Bytes packet);

// Adds captions and metadata to a packet of H.264 or HEVC with start codes, or AV1.
std::vector<uint8_t> Embed(AVCodecID codec, Bytes packet, Bytes captions,
                           const plan::HdrMetadata& hdr);

}  // namespace transcoded::media

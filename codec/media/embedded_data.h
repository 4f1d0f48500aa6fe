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

// One frame's metadata. Each is empty when the frame has none.
struct DynamicHdr {
  // The payload of an ST 2094-40 message.
  std::vector<uint8_t> hdr10_plus;
  // A reference processing unit (RPU): its NAL unit, unescaped and without the header.
  std::vector<uint8_t> dolby_vision;

  bool empty() const { return hdr10_plus.empty() && dolby_vision.empty(); }
};

// From the NAL units of one packet of HEVC. Any bytes are safe to pass.
DynamicHdr ExtractDynamicHdr(const std::vector<Bytes>& units);

// Whether an HDR10+ payload describes parts of the frame by their pixels' positions.
bool HasWindows(Bytes hdr10_plus);

// From one packet of H.264 or HEVC with start codes, MPEG-2 or AV1. Any bytes are safe to pass.
Captions ExtractCaptions(AVCodecID codec, Bytes packet);

// What a packet of H.264 or HEVC with start codes says of itself. Any bytes are safe to pass.
plan::Orientation ExtractOrientation(AVCodecID codec, Bytes packet);

// Whether such a packet says that its picture holds both views of a 3D video.
bool PacksTwoViews(AVCodecID codec, Bytes packet);

// Adds captions and metadata to a packet of H.264 or HEVC with start codes, or AV1. Only HEVC
// can be given `dynamic`.
std::vector<uint8_t> Embed(AVCodecID codec, Bytes packet, Bytes captions,
                           const plan::HdrMetadata& hdr, const DynamicHdr& dynamic = {});

}  // namespace transcoded::media

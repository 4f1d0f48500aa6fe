#pragma once

#include "codec/media/embedded_data.h"

namespace transcoded::media {

// Finds each frame's HDR10+ and Dolby Vision metadata in a video's packets. It reads them as the
// container has them, since adding start codes also adds the header's messages, which may be those
// of another frame. Used by one thread.
class DynamicHdrReader {
 public:
  explicit DynamicHdrReader(const AVCodecParameters& video);

  // Takes each packet, in decoding order. Finds nothing unless the video is HEVC.
  DynamicHdr Read(const AVPacket& packet);

 private:
  void SetHeader(Bytes header);
  std::vector<Bytes> UnitsOf(Bytes packet) const;

  bool is_hevc_;
  // Zero for start codes.
  size_t length_bytes_ = 0;
  // x265 can write it only at keyframes and where it changes, in decoding order.
  std::vector<uint8_t> hdr10_plus_;
};

}  // namespace transcoded::media

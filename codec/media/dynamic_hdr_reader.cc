#include "codec/media/dynamic_hdr_reader.h"

#include "codec/media/bitstream.h"

namespace transcoded::media {

DynamicHdrReader::DynamicHdrReader(const AVCodecParameters& video)
    : is_hevc_(video.codec_id == AV_CODEC_ID_HEVC) {
  SetHeader(HeaderOf(video));
}

DynamicHdr DynamicHdrReader::Read(const AVPacket& packet) {
  if (!is_hevc_) return {};
  if (const Bytes header = NewHeaderOf(packet); !header.empty()) SetHeader(header);
  DynamicHdr found = ExtractDynamicHdr(UnitsOf(BytesOf(packet)));
  if (!found.hdr10_plus.empty() || IsKeyframe(packet)) hdr10_plus_ = found.hdr10_plus;
  found.hdr10_plus = hdr10_plus_;
  return found;
}

void DynamicHdrReader::SetHeader(Bytes header) {
  constexpr size_t kLengthSizeAt = 21;
  const bool is_record =
      header.size() > kLengthSizeAt && (header[0] != 0 || header[1] != 0 || header[2] > 1);
  length_bytes_ = is_record ? (header[kLengthSizeAt] & 3U) + 1 : 0;
}

std::vector<Bytes> DynamicHdrReader::UnitsOf(Bytes packet) const {
  if (length_bytes_ == 0) return SplitAtStartCodes(packet);
  std::vector<Bytes> units;
  while (packet.size() > length_bytes_) {
    size_t size = 0;
    for (const uint8_t byte : packet.first(length_bytes_)) size = size << 8 | byte;
    packet = packet.subspan(length_bytes_);
    if (size > packet.size()) break;
    if (size > 0) units.push_back(packet.first(size));
    packet = packet.subspan(size);
  }
  return units;
}

}  // namespace transcoded::media

#include "codec/media/inline_headers.h"

#include <algorithm>

#include "base/status_macros.h"
#include "codec/media/bitstream.h"

namespace transcoded::media {

int LengthBytes(const AVCodecParameters& video) {
  const Bytes header = HeaderOf(video);
  const size_t at = video.codec_id == AV_CODEC_ID_H264 ? 4 : 21;
  const bool has_lengths =
      video.codec_id != AV_CODEC_ID_MPEG4 && header.size() > at && header[0] == 1;
  return has_lengths ? (header[at] & 3) + 1 : 0;
}

absl::StatusOr<PacketPtr> WithLengths(const AVPacket& bare, int length_bytes) {
  std::vector<uint8_t> bytes;
  for (Bytes unit : SplitAtStartCodes(BytesOf(bare))) {
    // Zeros at its end belong to the next start code.
    while (!unit.empty() && unit.back() == 0) unit = unit.first(unit.size() - 1);
    if (unit.size() >> (8 * length_bytes) != 0) {
      return Error(kBadInput,
                   "the video changes how its packets are laid out, so it cannot be copied");
    }
    for (int left = length_bytes - 1; left >= 0; --left) {
      bytes.push_back(static_cast<uint8_t>(unit.size() >> (8 * left)));
    }
    bytes.insert(bytes.end(), unit.begin(), unit.end());
  }
  return WithBytes(bare, bytes);
}

absl::Status InlineHeaders::Change(Bytes header) {
  ASSIGN_OR_RETURN(changed_, CopyParameters(first_));
  SetExtradata(*changed_, header);
  return absl::OkStatus();
}

absl::StatusOr<PacketPtr> InlineHeaders::Apply(const AVPacket& packet) {
  const AVCodecID codec = first_.codec_id;
  PacketPtr plain = ClonePacket(packet);
  // The other codecs repeat their headers in every keyframe anyway.
  if (codec != AV_CODEC_ID_H264 && codec != AV_CODEC_ID_HEVC && codec != AV_CODEC_ID_MPEG4) {
    return plain;
  }
  const Bytes header = NewHeaderOf(packet);
  const bool changes =
      !header.empty() && !std::ranges::equal(header, HeaderOf(changed_ ? *changed_ : first_));
  if (changes) RETURN_IF_ERROR(Change(header));
  if (!changed_) return plain;

  av_packet_free_side_data(plain.get());
  // A new filter puts the parameter sets before its first packet, IDR picture or not.
  if (changes || IsKeyframe(packet)) {
    ASSIGN_OR_RETURN(filter_, ElementaryStreamFilter::Create(*changed_));
  } else if (codec == AV_CODEC_ID_MPEG4) {
    return plain;
  }
  ASSIGN_OR_RETURN(PacketPtr bare, filter_->Apply(*plain));
  if (!bare) return plain;
  const int length_bytes = LengthBytes(first_);
  return length_bytes == 0 ? std::move(bare) : WithLengths(*bare, length_bytes);
}

}  // namespace transcoded::media

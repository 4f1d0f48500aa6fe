#include "server/channel/rtsp/depacketizer.h"

extern "C" {
#include <libavutil/intreadwrite.h>
}

namespace transcoded::channel {

std::optional<RtpPacket> RtpPacket::Read(media::Bytes bytes) {
  constexpr size_t kFixedHeader = 12;
  if (bytes.size() < kFixedHeader || bytes[0] >> 6 != 2) return std::nullopt;
  size_t header = kFixedHeader + 4 * (bytes[0] & 0x0F);
  if (const bool extended = (bytes[0] & 0x10) != 0; extended) {
    if (bytes.size() < header + 4) return std::nullopt;
    header += 4 + 4 * AV_RB16(&bytes[header + 2]);
  }
  const size_t padding = (bytes[0] & 0x20) != 0 ? bytes.back() : 0;
  if (bytes.size() < header + padding) return std::nullopt;
  return RtpPacket{.payload_type = bytes[1] & 0x7F,
                   .marker = (bytes[1] & 0x80) != 0,
                   .sequence = static_cast<uint16_t>(AV_RB16(&bytes[2])),
                   .timestamp = AV_RB32(&bytes[4]),
                   .payload = bytes.subspan(header, bytes.size() - header - padding)};
}

Depacketizer::Depacketizer(AVMediaType type, AVCodecID codec, int clock_rate)
    : track_{.parameters = media::NewParameters(), .time_base = {1, clock_rate}} {
  track_.parameters->codec_type = type;
  track_.parameters->codec_id = codec;
}

}  // namespace transcoded::channel

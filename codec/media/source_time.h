#pragma once

#include <cstring>
#include <optional>

#include "codec/media/ffmpeg.h"
#include "codec/plan/units.h"

// When a packet's picture began to be shown in the source, on the output's clock. At a constant
// rate that is earlier than the packet's own time. As side data, it survives a split job's parts.
namespace transcoded::media {

inline void SetSourceTime(AVPacket& packet, Micros time) {
  const AVProducerReferenceTime reference{.wallclock = time.count(), .flags = 0};
  std::memcpy(Allocated(av_packet_new_side_data(&packet, AV_PKT_DATA_PRFT, sizeof reference)),
              &reference, sizeof reference);
}

inline std::optional<Micros> SourceTimeOf(const AVPacket& packet) {
  size_t size = 0;
  const uint8_t* data = av_packet_get_side_data(&packet, AV_PKT_DATA_PRFT, &size);
  AVProducerReferenceTime reference{};
  if (data == nullptr || size != sizeof reference) return std::nullopt;
  std::memcpy(&reference, data, sizeof reference);
  return Micros(reference.wallclock);
}

}  // namespace transcoded::media

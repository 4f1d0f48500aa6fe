#pragma once

// Lets a source that has packets, and no stream of bytes, be read as any other is.

#include <memory>
#include <string>
#include <vector>

#include "codec/media/byte_io.h"
#include "codec/media/ffmpeg.h"

namespace transcoded::channel {

// Video or audio. Audio with no codec is passed on, so that the plan can warn of its loss.
struct PulledTrack {
  media::ParametersPtr parameters;
  AVRational time_base{};
  AVRational frame_rate{};
  std::string language;
};

// Used by one thread.
class PacketSource {
 public:
  virtual ~PacketSource() = default;

  // Waits for the next packet; null at the end. Only its track, its presentation time, which
  // counts from about zero, and whether it is a keyframe are passed on.
  virtual absl::StatusOr<media::PacketPtr> Next() = 0;
};

// The packets as NUT, which holds any codec and any clock, and delays nothing.
absl::StatusOr<std::unique_ptr<media::ByteSource>> BytesOfPackets(
    const std::vector<const PulledTrack*>& tracks, std::unique_ptr<PacketSource> packets);

}  // namespace transcoded::channel

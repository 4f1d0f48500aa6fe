#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "server/channel/packet_bytes.h"
#include "server/channel/rtsp/sdp.h"

namespace transcoded::channel {

// RFC 3550. It borrows its payload.
struct RtpPacket {
  int payload_type = 0;
  bool marker = false;
  uint16_t sequence = 0;
  uint32_t timestamp = 0;
  media::Bytes payload;

  // Unset if it is malformed.
  static std::optional<RtpPacket> Read(media::Bytes bytes);
};

// Puts one track's frames together from its packets, which come in order. Used by one thread.
class Depacketizer {
 public:
  virtual ~Depacketizer() = default;

  // Adds the frames that the packet completes, with RTP's timestamp as their presentation time.
  // Video begins at a keyframe.
  virtual absl::Status Push(const RtpPacket& packet, std::vector<media::PacketPtr>& frames) = 0;

  // Video's is complete once it has given a frame, except for its frame rate.
  PulledTrack& track() { return track_; }

 protected:
  Depacketizer(AVMediaType type, AVCodecID codec, int clock_rate);

 private:
  PulledTrack track_;
};

// For H.264 (RFC 6184) and HEVC (RFC 7798). Null for any other format.
std::unique_ptr<Depacketizer> MakeVideoDepacketizer(const SdpMedia& media);

// For AAC (RFC 3640), G.711, 16-bit PCM and Opus. Null for any other format.
std::unique_ptr<Depacketizer> MakeAudioDepacketizer(const SdpMedia& media);

}  // namespace transcoded::channel

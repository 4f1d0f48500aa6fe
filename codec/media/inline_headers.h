#pragma once

#include <optional>

#include "codec/media/packet_filter.h"

namespace transcoded::media {

// The bytes in which a packet gives each NAL unit's length; zero where it has start codes.
int LengthBytes(const AVCodecParameters& video);
// A packet that has start codes, with such lengths in their place.
absl::StatusOr<PacketPtr> WithLengths(const AVPacket& bare, int length_bytes);

// A copy has one header, but its source can replace that at any packet: an MP4 by another sample
// description, FLV by another sequence header. From then on, this puts the parameter sets that hold
// into the packets themselves. Used by one thread.
class InlineHeaders {
 public:
  // `first` must outlive this.
  explicit InlineHeaders(const AVCodecParameters& first) : first_(first) {}

  // Takes every packet, in order.
  absl::StatusOr<PacketPtr> Apply(const AVPacket& packet);

 private:
  absl::Status Change(Bytes header);

  const AVCodecParameters& first_;
  // Null until the header changes.
  ParametersPtr changed_;
  std::optional<ElementaryStreamFilter> filter_;
};

}  // namespace transcoded::media

#pragma once

#include <optional>

#include "codec/media/packet_filter.h"
#include "codec/plan/request.h"

namespace transcoded {

// MP4 gives each NAL unit's length, and a transport stream has start codes. libavformat turns one
// into the other as if HEVC's parameter sets never changed: it drops later ones, or brings the
// first back. This does it for a copied track instead, and leaves any other alone. Used by one
// thread.
class HevcRepacker {
 public:
  // `video` is the output stream's, and may be given another header.
  absl::Status Open(Container container, AVCodecParameters& video);
  absl::Status Apply(PacketPtr& packet);

 private:
  absl::Status GiveStartCodes(PacketPtr& packet);

  // Of the packets that have lengths; zero when there is nothing to do.
  int length_bytes_ = 0;
  // Set when start codes are to be given. It adds the header's parameter sets to keyframes
  // that have none.
  std::optional<ElementaryStreamFilter> filter_;
  bool begun_ = false;
};

}  // namespace transcoded

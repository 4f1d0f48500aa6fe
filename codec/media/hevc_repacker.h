#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "codec/media/ffmpeg.h"
#include "codec/plan/request.h"

namespace transcoded::media {

// MP4 gives each NAL unit's length, and a transport stream has start codes. libavformat turns one
// into the other as if HEVC's parameter sets never changed: it drops later ones, or brings the
// first back. This does it for a copied track instead, and leaves any other alone. Used by one
// thread.
class HevcRepacker {
 public:
  // `video` is the output stream's, and may be given another header.
  absl::Status Open(plan::Container container, AVCodecParameters& video);
  absl::Status Apply(PacketPtr& packet);

 private:
  // A unit's type, its layer and, for a picture parameter set, its id. Video and sequence sets
  // seldom have a second id, and are replaced together.
  using Slot = std::tuple<int, int, uint32_t>;

  void ReadHeader(Bytes record);
  void Remember(const std::vector<Bytes>& units, bool from_header);
  absl::Status GiveStartCodes(PacketPtr& packet);

  // Of the packets that have lengths; zero when there is nothing to do.
  int length_bytes_ = 0;
  bool gives_start_codes_ = false;
  // What each keyframe is given: the parameter sets in force, then the header's messages.
  std::multimap<Slot, std::vector<uint8_t>> preamble_;
};

}  // namespace transcoded::media

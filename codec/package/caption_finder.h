#pragma once

#include <optional>
#include <set>
#include <string>

#include "codec/media/packet_filter.h"

namespace transcoded::package {

// Finds which caption channels a video carries, so that playlists can announce them.
class CaptionFinder {
 public:
  // For each header of the video, before its packets.
  absl::Status SetHeader(const AVCodecParameters& video);
  absl::Status Read(const AVPacket& packet);

  // As HLS names them: "CC1", "CC3" and "SERVICE1".
  const std::set<std::string>& channels() const { return channels_; }

 private:
  AVCodecID codec_ = AV_CODEC_ID_NONE;
  std::optional<media::ElementaryStreamFilter> filter_;
  std::set<std::string> channels_;
};

}  // namespace transcoded::package

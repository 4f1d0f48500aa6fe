#pragma once

#include <memory>
#include <vector>

#include "codec/media/ffmpeg.h"

extern "C" {
#include <libavcodec/bsf.h>
}

namespace transcoded::media {

// Rewrites a video's packets as the bare stream that a hardware parser reads: start codes in place
// of lengths, one picture a packet, and the container's headers in front.
class ElementaryStreamFilter {
 public:
  static absl::StatusOr<ElementaryStreamFilter> Create(const AVCodecParameters& parameters);

  // Null when the packet is too damaged to rewrite.
  absl::StatusOr<PacketPtr> Apply(const AVPacket& packet);

 private:
  std::unique_ptr<AVBSFContext, FreeByAddress<av_bsf_free>> filter_;
  bool needs_headers_ = true;
};

}  // namespace transcoded::media

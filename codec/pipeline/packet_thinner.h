#pragma once

#include <functional>
#include <vector>

#include "codec/media/packet_filter.h"
#include "codec/pipeline/frame_selector.h"
#include "codec/pipeline/stretch.h"

namespace transcoded {

// At a frame rate far below the source's, leaves out the packets that no selected frame needs: the
// rest of a GOP after its last selected frame, and pictures that nothing refers to. It holds one
// GOP, and passes through any that is open or very large.
class PacketThinner {
 public:
  using Sink = std::function<absl::Status(const AVPacket&)>;

  // `guard` and `selector` must outlive this.
  PacketThinner(AVCodecID codec, ElementaryStreamFilter filter, const StretchGuard& guard,
                const FrameSelector& selector, Sink sink);

  absl::Status Push(const AVPacket& packet);
  absl::Status Flush();

 private:
  struct Held {
    PacketPtr packet;
    bool referenced = true;
    bool selected = false;
  };

  // `next_pts` is that of whatever is shown after the GOP.
  absl::Status SendNeeded(int64_t next_pts);
  absl::Status SendAll();

  AVCodecID codec_;
  ElementaryStreamFilter filter_;
  const StretchGuard& guard_;
  const FrameSelector& selector_;
  Sink sink_;
  std::vector<Held> gop_;
  size_t bytes_ = 0;
  // Some of this GOP has been sent, so the rest must follow.
  bool passing_through_ = false;
  bool sent_any_ = false;
};

}  // namespace transcoded

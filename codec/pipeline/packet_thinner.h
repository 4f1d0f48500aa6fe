#pragma once

#include <functional>
#include <vector>

#include "codec/media/packet_filter.h"

namespace transcoded::pipeline {

// At a frame rate far below the source's, leaves out the packets that no selected frame needs: the
// rest of a GOP after its last selected frame, and pictures that nothing refers to. It holds one
// GOP, and passes through any that is open or very large.
class PacketThinner {
 public:
  using Sink = std::function<absl::Status(const AVPacket&)>;
  // Whether a frame is selected that is shown between two of the input's timestamps.
  using IsNeeded = std::function<bool(int64_t from, int64_t until)>;

  PacketThinner(AVCodecID codec, media::ElementaryStreamFilter filter, IsNeeded is_needed,
                Sink sink);

  absl::Status Push(const AVPacket& packet);
  absl::Status Flush();

 private:
  struct Held {
    media::PacketPtr packet;
    bool referenced = true;
    bool selected = false;
  };

  // `next_pts` is that of whatever is shown after the GOP.
  absl::Status SendNeeded(int64_t next_pts);
  absl::Status SendAll();

  AVCodecID codec_;
  media::ElementaryStreamFilter filter_;
  IsNeeded is_needed_;
  Sink sink_;
  std::vector<Held> gop_;
  size_t bytes_ = 0;
  // Some of this GOP has been sent, so the rest must follow.
  bool passing_through_ = false;
  bool sent_any_ = false;
};

}  // namespace transcoded::pipeline

#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "codec/media/packet_filter.h"

namespace transcoded::pipeline {

// At a frame rate far below the source's, leaves out the packets that no selected frame needs: the
// rest of a GOP after its last selected frame, and pictures that nothing refers to. It holds one
// GOP, and passes through any that is very large. After it has cut an open GOP short, the next
// keyframe needs a new decoder, as after a seek.
class PacketThinner {
 public:
  using Sink = std::function<absl::Status(const AVPacket&)>;
  // Whether a frame is selected that is shown between two of the input's timestamps.
  using IsNeeded = std::function<bool(int64_t from, int64_t until)>;

  PacketThinner(AVCodecID codec, media::ElementaryStreamFilter filter, IsNeeded is_needed,
                Sink sink, std::function<absl::Status()> restart_decoder);

  absl::Status Push(const AVPacket& packet);
  absl::Status Flush();

 private:
  struct Held {
    media::PacketPtr packet;
    bool referenced = true;
    bool selected = false;
  };

  absl::Status BeginGop(const AVPacket& keyframe, const AVPacket* bare);
  // Marks the held pictures that are selected, of those shown before `next_pts`. Without that, the
  // video ends with them.
  void Select(std::optional<int64_t> next_pts);
  // Once the pictures that lead an open keyframe have come: sends what it must of the GOP before.
  absl::Status EndOpenGop();
  absl::Status SendSelected();
  absl::Status SendAll();

  AVCodecID codec_;
  media::ElementaryStreamFilter filter_;
  IsNeeded is_needed_;
  Sink sink_;
  std::function<absl::Status()> restart_decoder_;
  std::vector<Held> gop_;
  // The position of the next GOP's keyframe, while pictures may yet follow it that need this GOP.
  std::optional<size_t> open_keyframe_;
  // No picture that is shown before this time can be decoded any more.
  int64_t cut_pts_ = INT64_MIN;
  bool must_restart_ = false;
  // A new decoder would not know the header.
  bool header_changed_ = false;
  size_t bytes_ = 0;
  // Some of this GOP has been sent, so the rest must follow.
  bool passing_through_ = false;
  bool sent_any_ = false;
};

}  // namespace transcoded::pipeline

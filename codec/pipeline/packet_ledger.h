#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "codec/media/ffmpeg.h"
#include "codec/stage/frame.h"

namespace transcoded {

// Remembers the packets given to NVDEC, whose parser passes on only a number with each. It gives
// frames back their times and captions, and lets a software decoder take over at any moment.
class PacketLedger {
 public:
  PacketLedger(const AVStream& stream, bool has_timestamps);

  // `bare` is the same packet as NVDEC will see it; null when it is not given to NVDEC. Returns the
  // number to give with it, or AV_NOPTS_VALUE.
  int64_t Add(const AVPacket& packet, const AVPacket* bare);

  // Whether the frame is meant to be seen: an edit list or a missing reference can hide it.
  bool IsShown(int64_t number) const;

  // Fills in the frame whose `pts` is a number from Add, and records it as delivered.
  void Deliver(FrameInfo& frame);

  // The packets from the last delivered keyframe on. Those already delivered are flagged for
  // libavcodec to decode and then discard. Leaves the ledger empty.
  std::vector<PacketPtr> TakeForReplay();

  void Clear();

 private:
  struct Entry {
    PacketPtr packet;
    int64_t number = AV_NOPTS_VALUE;
    Captions captions;
    bool shown = true;
    bool delivered = false;
  };

  // The position of the frame's packet; unset if it cannot be told.
  std::optional<size_t> Find(int64_t number) const;
  bool IsCutOffLeadingPicture(const AVPacket& packet, const AVPacket& bare);
  int64_t TimeFromDecodingOrder();
  void Forget(size_t count);

  AVCodecID codec_;
  AVRational time_base_;
  bool has_timestamps_;
  size_t reorder_delay_;
  std::deque<Entry> entries_;
  size_t bytes_ = 0;
  int64_t serial_ = 0;
  // The keyframe that decoding began with, while its leading pictures may still follow.
  PacketPtr opening_keyframe_;
  bool opened_ = false;
  // For a container that gives only these.
  std::deque<int64_t> decode_times_;
};

}  // namespace transcoded

#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "codec/live/link.h"

namespace transcoded::channel {

// The packets that some frames became in each encode.
struct AlignedFrames {
  Micros first{0};
  Micros last{0};
  int64_t count = 0;
  // By encode.
  std::map<int, std::vector<media::PacketPtr>> packets;
};

// Holds a frame back until every encode of its branch has it and all before it, so that all can go
// on from the same place when a task is lost. Pure.
class FrameAligner {
 public:
  FrameAligner(const std::vector<int>& encodes, AVRational time_base);

  // The picture must be of one of its encodes.
  void Add(live::EncodedPicture picture);
  // With `all`, an encode that lacks a frame does not hold the others up.
  std::optional<AlignedFrames> Take(bool all);
  // Forgets the pictures that were not taken.
  void Clear();

  // The time of the last frame taken.
  std::optional<int64_t> taken_until() const { return taken_until_; }

 private:
  std::optional<int64_t> NextCut(bool all) const;

  AVRational time_base_;
  // By encode.
  std::map<int, std::deque<live::EncodedPicture>> waiting_;
  std::optional<int64_t> taken_until_;
};

}  // namespace transcoded::channel

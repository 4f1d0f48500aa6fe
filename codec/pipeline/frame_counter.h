#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "codec/stage/frame.h"

namespace transcoded::pipeline {

// Counts a decoder's packets and frames, because libavcodec passes over some pictures that it
// cannot decode without reporting an error. Used by one thread.
class FrameCounter {
 public:
  explicit FrameCounter(AVCodecID codec);

  void AddPacket(const AVPacket& packet);
  void AddFrame(const stage::FrameInfo& frame);

  // Once the decoder is drained. Zero where a packet need not be one frame.
  int64_t missing_frames() const;

 private:
  AVCodecID codec_;
  bool countable_;
  // What is shown before the first frame could not have been decoded from there.
  std::optional<int64_t> first_frame_;
  std::vector<int64_t> earlier_packets_;
  int64_t packets_ = 0;
  int64_t frames_ = 0;
};

}  // namespace transcoded::pipeline

#pragma once

#include "codec/media/ffmpeg.h"
#include "codec/stage/frame.h"

namespace transcoded {

// Hands out packed host frames, reusing memory for as long as their size stays the same.
class HostFramePool {
 public:
  absl::StatusOr<Frame> Allocate(AVPixelFormat format, Size size);

 private:
  std::unique_ptr<AVBufferPool, FreeByAddress<av_buffer_pool_uninit>> pool_;
  size_t bytes_ = 0;
};

// An AVFrame that shares a host frame's pixels.
AvFramePtr ShareAsAvFrame(const Frame& frame);

}  // namespace transcoded

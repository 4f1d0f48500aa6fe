#pragma once

#include "codec/media/ffmpeg.h"
#include "codec/stage/frame.h"

namespace transcoded::software {

// Hands out packed host frames, reusing memory for as long as their size stays the same.
class HostFramePool {
 public:
  absl::StatusOr<stage::Frame> Allocate(AVPixelFormat format, plan::Size size);

 private:
  std::unique_ptr<AVBufferPool, media::FreeByAddress<av_buffer_pool_uninit>> pool_;
  size_t bytes_ = 0;
};

// An AVFrame that shares a host frame's pixels.
media::AvFramePtr ShareAsAvFrame(const stage::Frame& frame);

}  // namespace transcoded::software

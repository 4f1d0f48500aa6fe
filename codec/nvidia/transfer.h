#pragma once

// Moves pictures between the host and a GPU through pinned memory, so that a copy runs while the
// host works on another picture.

#include <array>
#include <memory>
#include <optional>

#include "codec/nvidia/gpu_queue.h"
#include "codec/stage/stages.h"

namespace transcoded::nvidia {

class FrameUploader {
 public:
  explicit FrameUploader(GpuQueue& gpu_queue) : gpu_queue_(gpu_queue) {}
  FrameUploader(const FrameUploader&) = delete;
  FrameUploader& operator=(const FrameUploader&) = delete;
  ~FrameUploader();

  // The same frame, on the device. The copy is only queued.
  absl::StatusOr<stage::Frame> Upload(const stage::Frame& frame);

 private:
  struct Staging {
    std::optional<stage::Frame> pinned;
    CudaEvent copied;
  };

  GpuQueue& gpu_queue_;
  std::array<Staging, 2> staging_;
  size_t next_ = 0;
};

// Lets an encoder of host frames take a queue's device frames. Unless `low_latency`, each picture
// is encoded while the next one is being converted and copied.
std::unique_ptr<stage::Encoder> WithDownload(GpuQueue& gpu_queue,
                                             std::unique_ptr<stage::Encoder> encoder,
                                             bool low_latency);

// Queues a copy of a device frame to pinned memory.
absl::StatusOr<stage::Frame> StartDownload(GpuQueue& gpu_queue, const stage::Frame& frame);

}  // namespace transcoded::nvidia

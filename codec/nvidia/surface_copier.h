#pragma once

#include <optional>

#include "codec/nvidia/gpu_queue.h"
#include "codec/nvidia/nvdec_sequence.h"

namespace transcoded::nvidia {

// Copies pictures out of a decoder's surfaces, so that frames never hold one, and outlive a change
// of decoder. Used by the queue's thread.
class SurfaceCopier {
 public:
  explicit SurfaceCopier(GpuQueue& gpu_queue) : gpu_queue_(gpu_queue) {}

  // Waits for the picture to be decoded, and queues its copy. The frame has the sequence's info,
  // and says whether it is damaged.
  absl::StatusOr<stage::Frame> Copy(const NvdecSession& session, const NvdecSequence& sequence,
                                    int surface);

  // Must come before the session is changed, pooled or destroyed. It is otherwise put off until the
  // next picture, by when the copy has long finished.
  absl::Status Unmap();

 private:
  struct Mapping {
    CUvideodecoder decoder;
    uint64_t address;
  };

  absl::StatusOr<bool> IsDamaged(const NvdecSession& session, cudaVideoCodec codec, int surface);

  GpuQueue& gpu_queue_;
  std::optional<Mapping> mapped_;
  CudaEvent copied_;
};

}  // namespace transcoded::nvidia

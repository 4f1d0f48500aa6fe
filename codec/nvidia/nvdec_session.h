#pragma once

#include <memory>

#include "codec/nvidia/gpu.h"
#include "codec/nvidia/sdk_versions.h"

namespace transcoded::nvidia {

// Everything that an NVDEC decoder is created with. It has no crop: the decoder always gives the
// whole coded picture, so one job's crop can never reach the next.
struct NvdecShape {
  cudaVideoCodec codec = cudaVideoCodec_H264;
  cudaVideoChromaFormat chroma = cudaVideoChromaFormat_420;
  int bit_depth = 8;
  cudaVideoSurfaceFormat surface_format = cudaVideoSurfaceFormat_NV12;
  // Even.
  plan::Size coded;
  // The most that the sequence's pictures can grow to. Only AV1 says.
  plan::Size greatest;
  int surfaces = 0;
};

// A hardware decoder. Creating one takes 50 ms and destroying one 200, so they are pooled. Used by
// one thread at a time.
class NvdecSession {
 public:
  // An idle session that suits, or else a new one.
  static absl::StatusOr<std::unique_ptr<NvdecSession>> Acquire(CudaGpu& gpu,
                                                               const NvdecShape& shape);
  // Keeps it for another stream, if that is safe.
  static void Release(CudaGpu& gpu, std::unique_ptr<NvdecSession> session);

  CUvideodecoder handle() const { return decoder_.get(); }
  int surfaces() const { return created_.surfaces; }
  plan::Size coded() const { return coded_; }

  bool CanBecome(const NvdecShape& shape) const;
  // Keeps the reference pictures, as VP9 and AV1 need, but only later pictures can then be mapped.
  // No frame may be mapped at the time.
  absl::Status Become(const NvdecShape& shape);

 private:
  NvdecSession(CudaContext& context, const NvdecShape& shape)
      : context_(context), created_(shape), coded_(shape.coded) {}
  static absl::StatusOr<std::unique_ptr<NvdecSession>> Create(CudaContext& context,
                                                              const NvdecShape& shape);

  CudaContext& context_;
  NvdecShape created_;
  plan::Size coded_;
  CudaOwned<CUvideodecoder> decoder_;
};

}  // namespace transcoded::nvidia

#pragma once

#include "absl/status/status.h"
#include "codec/plan/request.h"

namespace transcoded {

class CudaGpu;
struct EngineCapabilities;

// Sends a few known pictures through each engine that the GPU has, and through its kernels, and
// checks what comes out. An encoder with no session free is passed over.
absl::Status SelfTest(CudaGpu& gpu);

// The same one stage at a time, for a codec that the engine passes CanSelfTest with.
bool CanSelfTest(const EngineCapabilities& engine, VideoCodec codec);
absl::Status TestKernels(CudaGpu& gpu);
// Only for H.264 and HEVC.
absl::Status TestNvdec(CudaGpu& gpu, VideoCodec codec);
absl::Status TestNvenc(CudaGpu& gpu, VideoCodec codec);

}  // namespace transcoded

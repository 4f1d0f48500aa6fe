#pragma once

// Each stage puts its work on a GpuQueue, which must outlive it. Device frames are packed, and pass
// only between stages of the same queue.

#include <memory>
#include <string>

#include "codec/nvidia/gpu_queue.h"
#include "codec/plan/plan.h"
#include "codec/stage/stages.h"

namespace transcoded::nvidia {

std::unique_ptr<stage::Converter> MakeCudaConverter(GpuQueue& gpu_queue);

// NVENC on `gpu`. `gpu_queue` copies frames in: device frames of its own, from the same GPU or from
// one with peer access, or packed frames in pinned memory.
absl::StatusOr<std::unique_ptr<stage::Encoder>> OpenNvencEncoder(
    CudaGpu& gpu, GpuQueue& gpu_queue, const plan::EncoderSettings& settings);

}  // namespace transcoded::nvidia

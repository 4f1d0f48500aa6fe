#pragma once

#include <memory>

#include "codec/nvidia/gpu_queue.h"
#include "codec/plan/plan.h"
#include "codec/stage/stages.h"

namespace transcoded::jpeg {

// JPEG stills on a GPU's CUDA cores, where each packet is a whole file. It takes device frames of
// `gpu_queue`, which must outlive it.
absl::StatusOr<std::unique_ptr<stage::Encoder>> OpenCudaJpegEncoder(
    nvidia::GpuQueue& gpu_queue, const plan::EncoderSettings& settings);

}  // namespace transcoded::jpeg

#pragma once

// Our own H.264 encoder, which runs on a GPU's CUDA cores. See docs/cuda-encoder.md.

#include <functional>
#include <memory>
#include <vector>

#include "codec/nvidia/gpu_queue.h"
#include "codec/plan/plan.h"
#include "codec/stage/stages.h"

namespace transcoded::h264 {

// Takes the Y, Cb and Cr planes that a decoder must give for the frame with this time. If a frame
// is coded again, the last call counts.
using ReconstructionSink = std::function<void(int64_t pts, std::vector<uint8_t> planes)>;

// It takes NV12 device frames of `gpu_queue`, which must outlive it. Asking for the reconstructions
// makes it much slower.
absl::StatusOr<std::unique_ptr<stage::Encoder>> OpenCudaEncoder(
    nvidia::GpuQueue& gpu_queue, const plan::EncoderSettings& settings,
    ReconstructionSink on_reconstruction = nullptr);

}  // namespace transcoded::h264

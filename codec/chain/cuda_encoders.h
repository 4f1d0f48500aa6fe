#pragma once

// The CUDA encoders of H.264 and JPEG, on the cards that may use them.

#include <memory>

#include "codec/plan/plan.h"
#include "codec/stage/stages.h"

namespace transcoded::nvidia {
class CudaGpu;
class GpuQueue;
}  // namespace transcoded::nvidia

namespace transcoded::chain {

// The card is recent enough, and the encoder has not failed its self-test there.
bool HasCudaEncoder(const nvidia::CudaGpu& gpu, plan::VideoCodec codec = plan::VideoCodec::kH264);

// The one for the settings' codec.
absl::StatusOr<std::unique_ptr<stage::Encoder>> OpenCudaEncoder(
    nvidia::GpuQueue& gpu_queue, const plan::EncoderSettings& settings);

}  // namespace transcoded::chain

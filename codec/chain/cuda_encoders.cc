#include "codec/chain/cuda_encoders.h"

#include "codec/h264/cuda_encoder.h"
#include "codec/jpeg/cuda_jpeg_encoder.h"
#include "codec/nvidia/gpu_queue.h"

namespace transcoded::chain {
namespace {

constexpr int kTuring = 75;

}  // namespace

bool HasCudaEncoder(const nvidia::CudaGpu& gpu, plan::VideoCodec codec) {
  return gpu.compute_capability() >= kTuring && gpu.CheckCudaEncoderIsOn(plan::NameOf(codec)).ok();
}

absl::StatusOr<std::unique_ptr<stage::Encoder>> OpenCudaEncoder(
    nvidia::GpuQueue& gpu_queue, const plan::EncoderSettings& settings) {
  return settings.codec == plan::VideoCodec::kJpeg ? jpeg::OpenCudaJpegEncoder(gpu_queue, settings)
                                                   : h264::OpenCudaEncoder(gpu_queue, settings);
}

}  // namespace transcoded::chain

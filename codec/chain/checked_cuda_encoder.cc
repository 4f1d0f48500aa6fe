#include "codec/chain/checked_cuda_encoder.h"

#include <string>
#include <utility>

#include "codec/h264/cuda_encoder.h"
#include "codec/nvidia/gpu_queue.h"

namespace transcoded::chain {
namespace {

constexpr int kTuring = 75;

absl::Status CheckCudaEncoderIsOn(const nvidia::CudaGpu& gpu) {
  const std::string feature[] = {nvidia::FeatureName(nvidia::Feature::kCudaEncoding, "h264")};
  return gpu.CheckStillOn(feature);
}

class CheckedCudaEncoder final : public stage::Encoder {
 public:
  CheckedCudaEncoder(const nvidia::CudaGpu& gpu, std::unique_ptr<stage::Encoder> encoder)
      : gpu_(gpu), encoder_(std::move(encoder)) {}

  std::string name() const override { return encoder_->name(); }
  AVPixelFormat input_format() const override { return encoder_->input_format(); }
  const AVCodecParameters& parameters() const override { return encoder_->parameters(); }

  absl::Status Encode(const stage::Frame& frame, Timing timing,
                      const media::PacketSink& sink) override {
    RETURN_IF_ERROR(CheckCudaEncoderIsOn(gpu_));
    return encoder_->Encode(frame, timing, sink);
  }
  absl::Status Collect(Wait wait, const media::PacketSink& sink) override {
    return encoder_->Collect(wait, sink);
  }
  absl::Status Flush(const media::PacketSink& sink) override { return encoder_->Flush(sink); }

 private:
  const nvidia::CudaGpu& gpu_;
  std::unique_ptr<stage::Encoder> encoder_;
};

}  // namespace

bool HasCudaEncoder(const nvidia::CudaGpu& gpu) {
  return gpu.compute_capability() >= kTuring && CheckCudaEncoderIsOn(gpu).ok();
}

absl::StatusOr<std::unique_ptr<stage::Encoder>> OpenCheckedCudaEncoder(
    nvidia::GpuQueue& gpu_queue, const plan::EncoderSettings& settings) {
  RETURN_IF_ERROR(CheckCudaEncoderIsOn(gpu_queue.gpu()));
  ASSIGN_OR_RETURN(std::unique_ptr<stage::Encoder> encoder,
                   h264::OpenCudaEncoder(gpu_queue, settings));
  return std::make_unique<CheckedCudaEncoder>(gpu_queue.gpu(), std::move(encoder));
}

}  // namespace transcoded::chain

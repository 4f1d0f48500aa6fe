#include "codec/chain/checked_cuda_encoder.h"

#include <string>
#include <utility>

#include "codec/h264/cuda_encoder.h"
#include "codec/jpeg/cuda_jpeg_encoder.h"
#include "codec/nvidia/gpu_queue.h"

namespace transcoded::chain {
namespace {

constexpr int kTuring = 75;

absl::Status CheckCudaEncoderIsOn(const nvidia::CudaGpu& gpu, plan::VideoCodec codec) {
  const std::string feature[] = {
      nvidia::FeatureName(nvidia::Feature::kCudaEncoding, plan::NameOf(codec))};
  return gpu.CheckStillOn(feature);
}

class CheckedCudaEncoder final : public stage::Encoder {
 public:
  CheckedCudaEncoder(const nvidia::CudaGpu& gpu, plan::VideoCodec codec,
                     std::unique_ptr<stage::Encoder> encoder)
      : gpu_(gpu), codec_(codec), encoder_(std::move(encoder)) {}

  std::string name() const override { return encoder_->name(); }
  AVPixelFormat input_format() const override { return encoder_->input_format(); }
  const AVCodecParameters& parameters() const override { return encoder_->parameters(); }

  absl::Status Encode(const stage::Frame& frame, Timing timing,
                      const media::PacketSink& sink) override {
    RETURN_IF_ERROR(CheckCudaEncoderIsOn(gpu_, codec_));
    return encoder_->Encode(frame, timing, sink);
  }
  absl::Status Collect(Wait wait, const media::PacketSink& sink) override {
    return encoder_->Collect(wait, sink);
  }
  absl::Status Flush(const media::PacketSink& sink) override { return encoder_->Flush(sink); }

 private:
  const nvidia::CudaGpu& gpu_;
  plan::VideoCodec codec_;
  std::unique_ptr<stage::Encoder> encoder_;
};

}  // namespace

bool HasCudaEncoder(const nvidia::CudaGpu& gpu, plan::VideoCodec codec) {
  return gpu.compute_capability() >= kTuring && CheckCudaEncoderIsOn(gpu, codec).ok();
}

absl::StatusOr<std::unique_ptr<stage::Encoder>> OpenCheckedCudaEncoder(
    nvidia::GpuQueue& gpu_queue, const plan::EncoderSettings& settings) {
  RETURN_IF_ERROR(CheckCudaEncoderIsOn(gpu_queue.gpu(), settings.codec));
  ASSIGN_OR_RETURN(std::unique_ptr<stage::Encoder> encoder,
                   settings.codec == plan::VideoCodec::kJpeg
                       ? jpeg::OpenCudaJpegEncoder(gpu_queue, settings)
                       : h264::OpenCudaEncoder(gpu_queue, settings));
  return std::make_unique<CheckedCudaEncoder>(gpu_queue.gpu(), settings.codec, std::move(encoder));
}

}  // namespace transcoded::chain

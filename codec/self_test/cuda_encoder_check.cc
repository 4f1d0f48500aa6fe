#include "codec/chain/cuda_encoders.h"
#include "codec/self_test/encoder_check.h"
#include "codec/self_test/self_test.h"

namespace transcoded::self_test {
namespace {

FeatureTest CudaEncoderTest(plan::VideoCodec codec, int quality, PatternClip clip) {
  const auto run = [=](nvidia::GpuQueue& gpu_queue) -> absl::Status {
    // Neither side is a whole number of macroblocks.
    plan::EncoderSettings settings = SelfTestSettings(codec, plan::Preset::kFast, {92, 60});
    settings.rate.software_quality = quality;
    ASSIGN_OR_RETURN(const auto encoder, chain::OpenCudaEncoder(gpu_queue, settings));
    return CheckEncoder(gpu_queue, *encoder, settings, clip, "the CUDA encoder");
  };
  return {nvidia::FeatureName(nvidia::Feature::kCudaEncoding, plan::NameOf(codec)),
          [=](const nvidia::CudaGpu& gpu) { return chain::HasCudaEncoder(gpu, codec); }, run};
}

}  // namespace

std::vector<FeatureTest> CudaEncoderTests() {
  // Each GOP has room for B-frames.
  return {CudaEncoderTest(plan::VideoCodec::kH264, 18, {.keyframe = 5, .frames = 10}),
          CudaEncoderTest(plan::VideoCodec::kJpeg, 3, {.keyframe = 1, .frames = 2})};
}

}  // namespace transcoded::self_test

#include "codec/chain/checked_cuda_encoder.h"
#include "codec/self_test/encoder_check.h"
#include "codec/self_test/self_test.h"

namespace transcoded::self_test {

FeatureTest CudaEncoderTest() {
  const auto run = [](nvidia::GpuQueue& gpu_queue) -> absl::Status {
    // Neither side is a whole number of macroblocks, and each GOP has room for B-frames.
    constexpr plan::Size kSize{92, 60};
    constexpr PatternClip kClip{.keyframe = 5, .frames = 10};
    const plan::EncoderSettings settings =
        SelfTestSettings(plan::VideoCodec::kH264, plan::Preset::kFast, kSize);
    ASSIGN_OR_RETURN(const auto encoder, chain::OpenCheckedCudaEncoder(gpu_queue, settings));
    return CheckEncoder(gpu_queue, *encoder, settings, kClip, "the CUDA encoder");
  };
  return {nvidia::FeatureName(nvidia::Feature::kCudaEncoding, "h264"), chain::HasCudaEncoder, run};
}

}  // namespace transcoded::self_test

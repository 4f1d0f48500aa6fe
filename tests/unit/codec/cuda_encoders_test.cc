#include "codec/chain/cuda_encoders.h"

#include "codec/self_test/pattern.h"
#include "tests/unit/codec/gpu_fixture.h"

namespace transcoded::test {
namespace {

using CudaEncoders = GpuTest;

TEST_F(CudaEncoders, StopOnceTheyAreSwitchedOff) {
  constexpr plan::Size kSmall{32, 32};
  for (const auto& [codec, feature] : {std::pair(plan::VideoCodec::kH264, "h264 CUDA encoding"),
                                       std::pair(plan::VideoCodec::kJpeg, "mjpeg CUDA encoding")}) {
    const plan::EncoderSettings settings =
        self_test::SelfTestSettings(codec, plan::Preset::kFast, kSmall);
    const auto encoder = Must(chain::OpenCudaEncoder(gpu_queue(), settings));
    const auto frames =
        Must(self_test::PatternOnGpu(gpu_queue(), kSmall, kSmall, encoder->input_format(), 0, 2));
    const media::PacketSink discard = [](media::PacketPtr) { return absl::OkStatus(); };
    EXPECT_EQ(encoder->Encode(frames[0], {0}, discard), absl::OkStatus());

    gpu().SetVerdicts({{feature, false}});
    EXPECT_FALSE(chain::HasCudaEncoder(gpu(), codec));
    EXPECT_TRUE(Is(encoder->Encode(frames[1], {1}, discard), kSwitchedOff));
    gpu().SetVerdicts({});
  }
}

}  // namespace
}  // namespace transcoded::test

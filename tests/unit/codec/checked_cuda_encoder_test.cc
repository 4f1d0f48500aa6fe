#include "codec/chain/checked_cuda_encoder.h"

#include "codec/self_test/pattern.h"
#include "tests/unit/codec/gpu_fixture.h"

namespace transcoded::test {
namespace {

using CheckedCudaEncoderTest = GpuTest;

TEST_F(CheckedCudaEncoderTest, StopsOnceItIsSwitchedOff) {
  constexpr plan::Size kSmall{32, 32};
  const plan::EncoderSettings settings =
      self_test::SelfTestSettings(plan::VideoCodec::kH264, plan::Preset::kFast, kSmall);
  const auto encoder = Must(chain::OpenCheckedCudaEncoder(gpu_queue(), settings));
  const auto frames =
      Must(self_test::PatternOnGpu(gpu_queue(), kSmall, kSmall, encoder->input_format(), 0, 2));
  const media::PacketSink discard = [](media::PacketPtr) { return absl::OkStatus(); };
  EXPECT_EQ(encoder->Encode(frames[0], {0}, discard), absl::OkStatus());

  gpu().SetVerdicts({{"h264 CUDA encoding", false}});
  EXPECT_FALSE(chain::HasCudaEncoder(gpu()));
  EXPECT_TRUE(Is(encoder->Encode(frames[1], {1}, discard), kSwitchedOff));
  gpu().SetVerdicts({});
}

}  // namespace
}  // namespace transcoded::test

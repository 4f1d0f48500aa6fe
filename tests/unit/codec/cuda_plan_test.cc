#include "codec/plan/cuda_plan.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/errors.h"
#include "codec/plan/part_plan.h"
#include "tests/unit/codec/must.h"

namespace transcoded::test {
namespace {

absl::StatusOr<plan::Plan> PlanForCuda(plan::RenditionRequest wanted) {
  const plan::SourceInfo source{.container = "mov",
                                .duration = std::chrono::seconds(60),
                                .tracks = {{plan::TrackKind::kVideo, "h264"}},
                                .video = plan::VideoInfo{.codec = "h264", .shape = {{1920, 1080}}}};
  wanted.encoder = plan::EncoderChoice::kCuda;
  plan::Request request;
  request.renditions = {std::move(wanted)};
  return plan::MakePlan(source, request, {});
}

TEST(CudaPlan, ANamedEncoderRefusesWhatItCannotDo) {
  const std::pair<plan::RenditionRequest, const char*> cases[] = {
      {{.codec = plan::VideoCodec::kHevc}, "only H.264"},
      {{.codec = plan::VideoCodec::kVp9}, "only H.264"},
      {{.profile = "baseline"}, "no baseline"},
      {{.tune = {{"bf", "4"}}}, "b-frames above 3"},
      {{.tune = {{"refs", "2"}, {"multipass", "full"}}}, "refs above 1, multipass"},
      {{.tune = {{"preset", "p1"}}}, "preset"},
      {{.tune = {{"temporal-aq", "on"}}}, "temporal-aq"},
      {{.tune = {{"aq-strength", "3"}}}, "aq-strength"},
      {{.size = {8192, 8192}}, "none holds"}};
  for (const auto& [wanted, words] : cases) {
    const absl::Status status = PlanForCuda(wanted).status();
    EXPECT_TRUE(Is(status, kInvalidSpec)) << status;
    EXPECT_THAT(std::string(status.message()), testing::HasSubstr(words));
  }
}

TEST(CudaPlan, ANamedEncoderTakesAnyPresetAndItsOwnTuning) {
  const plan::RenditionRequest cases[] = {
      {.preset = plan::Preset::kBest},
      {.profile = "main", .level = "4.1"},
      {.tune = {{"bf", "3"}, {"b-ref-mode", "middle"}, {"lookahead", "8"}, {"aq", "off"}}},
      {.tune = {{"qp", "20"}, {"refs", "1"}}}};
  for (const plan::RenditionRequest& wanted : cases)
    EXPECT_EQ(PlanForCuda(wanted).status(), absl::OkStatus());
}

TEST(CudaPlan, AutoUsesItOnlyAtTheFastPresets) {
  using enum plan::Preset;
  for (const plan::Preset preset : {kFastest, kFast, kBalanced, kSlow, kBest}) {
    EXPECT_EQ(
        plan::WhyNotCudaEncoder({.size = {64, 64}, .preset = preset}, plan::EncoderChoice::kAuto)
            .empty(),
        preset == kFastest || preset == kFast);
  }
  EXPECT_NE(
      plan::WhyNotCudaEncoder({.size = {64, 64}, .preset = kFast}, plan::EncoderChoice::kSoftware),
      "");
}

TEST(CudaPlan, ItsPartsAreShorterUnlessTheRateIsCapped) {
  const auto shortest = [](const plan::RenditionRequest& wanted) {
    plan::Plan plans[] = {Must(PlanForCuda(wanted))};
    plans[0].splittable = true;
    return ToSeconds(plan::ShortestCudaPart(plans));
  };
  EXPECT_EQ(shortest({}), 6);
  EXPECT_EQ(shortest({.keyframe_interval = std::chrono::seconds(4)}), 8);
  EXPECT_EQ(shortest({.max_bitrate = 1'000'000}), 10);
}

}  // namespace
}  // namespace transcoded::test

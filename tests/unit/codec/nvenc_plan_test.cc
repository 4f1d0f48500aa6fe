// Tuning, levels, and what NVENC is asked for.

#include "codec/plan/nvenc_plan.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "base/errors.h"
#include "tests/unit/codec/must.h"

namespace transcoded::test {
namespace {

using testing::HasSubstr;
using Settings = std::map<std::string, std::string>;
using enum plan::VideoCodec;

absl::StatusOr<plan::EncoderSettings> Plan1080p(plan::RenditionRequest wanted,
                                                plan::Request request = {}) {
  const plan::SourceInfo source{.container = "mov",
                                .duration = std::chrono::seconds(10),
                                .tracks = {{plan::TrackKind::kVideo, "h264"}},
                                .video = plan::VideoInfo{.codec = "h264", .shape = {{1920, 1080}}}};
  request.renditions = {std::move(wanted)};
  const absl::StatusOr<plan::Plan> plan = plan::MakePlan(source, request, {});
  if (!plan.ok()) return plan.status();
  return plan->variants.at(0).rendition.value().encoder;
}

std::string Refusal(const plan::RenditionRequest& wanted) {
  const absl::Status status = Plan1080p(wanted).status();
  EXPECT_TRUE(Is(status, kInvalidSpec)) << status;
  return std::string(status.message());
}

plan::NvencRate RateOf(const plan::RenditionRequest& wanted) {
  return Must(plan::ChooseNvencRate(Must(Plan1080p(wanted))));
}
plan::NvencTools ToolsOf(const plan::RenditionRequest& wanted, const plan::Request& request = {}) {
  return plan::ChooseNvencTools(Must(Plan1080p(wanted, request)));
}

TEST(Tuning, TakesFfmpegsSpellings) {
  const Settings ours{
      {"b-frames", "2"}, {"lookahead", "20"}, {"spatial-aq", "on"}, {"multipass", "quarter"}};
  const Settings theirs{
      {"bf", "2"}, {"RC_Lookahead", " 20"}, {"spatial_aq", "1"}, {"multipass", "qres"}};
  const plan::Tuning expected{
      .b_frames = 2, .lookahead = 20, .spatial_aq = true, .multipass = plan::Multipass::kQuarter};
  EXPECT_EQ(Must(plan::ParseTuning(ours, kH264)), expected);
  EXPECT_EQ(Must(plan::ParseTuning(theirs, kH264)), expected);
}

TEST(Tuning, SaysWhatIsWrong) {
  const std::pair<plan::RenditionRequest, const char*> cases[] = {
      {{.tune = {{"lookahed", "2"}}}, "lookahead?"},
      {{.tune = {{"crf", "20"}}}, "use --quality"},
      {{.tune = {{"refs", "17"}}}, "from 1 to 16"},
      {{.tune = {{"preset", "slow"}}}, "one of p1"},
      {{.tune = {{"bf", "1"}, {"b-frames", "2"}}}, "given twice"},
      {{.tune = {{"tier", "high"}}}, "H.264 has no tiers"},
      {{.tune = {{"bf", "4"}, {"lookahead", "28"}}}, "add up to 31"},
      {{.quality = 20, .tune = {{"qp", "20"}}}, "constant QP"},
      {{.profile = "baseline", .tune = {{"bf", "1"}}}, "no B-frames"},
      {{.encoder = plan::EncoderChoice::kSoftware, .tune = {{"multipass", "full"}}}, "multipass"},
      {{.codec = kCopy, .encoder = plan::EncoderChoice::kNvenc}, "an encoder or its tuning"}};
  for (const auto& [wanted, words] : cases) EXPECT_THAT(Refusal(wanted), HasSubstr(words));
}

TEST(Level, BoundsTheReferencesAndLowersTheRates) {
  EXPECT_EQ(Must(Plan1080p({.bitrate = 30'000'000, .level = "4"})).rate.bitrate, 25'000'000);
  EXPECT_THAT(Refusal({.level = "4", .tune = {{"refs", "5"}}}),
              HasSubstr("more than 4 references"));
  EXPECT_THAT(
      Refusal({.codec = kHevc, .size = {0, 720}, .level = "3.1", .tune = {{"tier", "high"}}}),
      HasSubstr("High tier"));
  const plan::RateControl rate = Must(Plan1080p({.max_bitrate = 40'000'000, .level = "4"})).rate;
  EXPECT_EQ(rate.max_bitrate, 25'000'000);
  EXPECT_EQ(rate.buffer_bits, 31'250'000);
}

TEST(NvencRate, TakesTheHighTierOnlyForAnAverageThatNeedsIt) {
  const plan::NvencRate high = RateOf({.codec = kHevc, .bitrate = 25'000'000, .level = "4.1"});
  EXPECT_TRUE(high.level.high_tier);
  EXPECT_EQ(high.max_bitrate, 48'000'000);
  const plan::NvencRate main = RateOf({.codec = kHevc, .bitrate = 15'000'000, .level = "4.1"});
  EXPECT_FALSE(main.level.high_tier);
  EXPECT_EQ(main.max_bitrate, 19'200'000);
}

TEST(NvencRate, AnAverageAloneGetsAPeakAndABuffer) {
  const plan::NvencRate rate = RateOf({.bitrate = 5'000'000});
  EXPECT_EQ(rate.level.tenths, 40);
  EXPECT_EQ(rate.max_bitrate, 10'000'000);
  EXPECT_EQ(rate.buffer_bits, 20'000'000);
}

TEST(NvencRate, APeakThatNobodyNamedKeepsToWhatPlayersHave) {
  const auto level_of = [](const plan::RenditionRequest& wanted, double frame_rate) {
    const plan::Level level =
        Must(plan::ChooseNvencRate(Must(Plan1080p(wanted, {.frame_rate = frame_rate})))).level;
    return plan::LevelName(level.tenths) + (level.high_tier ? " High" : "");
  };
  EXPECT_EQ(level_of({}, 60), "4.2");
  EXPECT_EQ(level_of({.size = {0, 2160}}, 60), "5.2");
  EXPECT_EQ(level_of({.size = {0, 2160}, .bitrate = 150'000'000}, 30), "5.1");
  for (const plan::VideoCodec codec : {kHevc, kAv1}) {
    EXPECT_EQ(level_of({.codec = codec}, 30), "4.1");
    EXPECT_EQ(level_of({.codec = codec}, 60), "5.1");
    EXPECT_EQ(level_of({.codec = codec, .size = {0, 2160}}, 60), "5.1");
    EXPECT_EQ(level_of({.codec = codec, .size = {0, 2160}, .quality = 15}, 60), "5.1 High");
  }
}

TEST(NvencRate, ABetterQualityGetsAHigherCap) {
  EXPECT_GT(RateOf({}).max_bitrate, 20'000'000);
  EXPECT_GT(RateOf({.quality = 10}).max_bitrate, 3 * RateOf({}).max_bitrate / 2);
}

TEST(NvencRate, AnAverageIsLoweredToWhatTheDriverTakesAtANamedLevel) {
  EXPECT_EQ(RateOf({.bitrate = 24'500'000, .level = "4"}).bitrate, 24'000'000);
  EXPECT_EQ(RateOf({.bitrate = 24'500'000}).bitrate, 24'500'000);
}

TEST(NvencRate, AlwaysStaysWithinALevelOfTheStandard) {
  std::mt19937 random(1);
  for (int i = 0; i < 500; ++i) {
    plan::RenditionRequest wanted{.codec = std::array{kH264, kHevc, kAv1}[random() % 3]};
    wanted.size.height = 64 << random() % 7;
    if (random() % 2 == 0) wanted.bitrate = 10'000 << random() % 14;
    if (!wanted.bitrate) wanted.quality = 1 + random() % 51;
    const plan::EncoderSettings settings = Must(Plan1080p(wanted));
    const plan::NvencRate rate = Must(plan::ChooseNvencRate(settings));
    const std::vector<plan::Level> levels = plan::PossibleLevels(settings);
    const auto level = std::ranges::find_if(levels, [&](const plan::Level& other) {
      return other.tenths == rate.level.tenths && other.high_tier == rate.level.high_tier;
    });
    ASSERT_NE(level, levels.end());
    EXPECT_GE(rate.max_bitrate, std::max<int64_t>(settings.rate.bitrate, 1));
    EXPECT_LE(rate.max_bitrate, level->max_bitrate * 96 / 100);
    EXPECT_LE(rate.buffer_bits, level->max_buffer_bits * 96 / 100);
    EXPECT_LT(rate.max_bitrate, 624'000'000);
  }
}

TEST(NvencTools, BalancedHasAqAndMultipassUnlessTunedOtherwise) {
  const plan::NvencTools usual = ToolsOf({});
  EXPECT_TRUE(usual.spatial_aq && usual.temporal_aq &&
              usual.multipass == plan::Multipass::kQuarter);
  const plan::NvencTools tuned =
      ToolsOf({.tune = {{"preset", "p2"}, {"lookahead", "0"}, {"aq", "off"}}});
  EXPECT_EQ(tuned.preset, 2);
  EXPECT_FALSE(tuned.spatial_aq || tuned.temporal_aq);
  EXPECT_EQ(tuned.b_frames, usual.b_frames);
  EXPECT_EQ(ToolsOf({.tune = {{"refs", "1"}}}).b_frames, 0);
}

TEST(NvencTools, OnlyALiveStreamInSegmentsHoldsFramesBack) {
  const plan::NvencTools stream = ToolsOf({}, {.output_name = "a.ts", .live = true});
  EXPECT_TRUE(stream.low_latency);
  EXPECT_EQ(stream.b_frames + stream.lookahead, 0);
  const plan::NvencTools hls =
      ToolsOf({.preset = plan::Preset::kBest}, {.output_name = "a.m3u8", .live = true});
  EXPECT_EQ(hls.b_frames, 3);
  EXPECT_EQ(hls.b_frames + hls.lookahead, 12);
}

}  // namespace
}  // namespace transcoded::test

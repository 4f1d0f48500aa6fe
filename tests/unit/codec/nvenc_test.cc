// What NVENC makes, as libavcodec sees it.

#include <algorithm>
#include <numeric>

#include "codec/nvidia/nvenc_session.h"
#include "codec/nvidia/nvidia_stages.h"
#include "codec/self_test/self_test.h"
#include "codec/software/software_stages.h"
#include "tests/unit/codec/gpu_fixture.h"
#include "tests/unit/codec/image.h"

namespace transcoded::test {
namespace {

using BufferKind = nvidia::GpuBuffer::Kind;
constexpr plan::Size kSize{200, 144};
constexpr int64_t kFrameTicks = 3600;

std::vector<int64_t> EvenTimes(int count) {
  std::vector<int64_t> times(count);
  for (int i = 0; i < count; ++i) times[i] = i * kFrameTicks;
  return times;
}

struct Job {
  std::vector<int64_t> times = EvenTimes(12);
  std::vector<int> forced_keyframes;
  Painter (*scene)(int) = Waves;
  // In 8-bit levels. A neighbouring frame is about 8 away.
  double greatest_mean_error = 3;
};

struct Outcome {
  std::vector<media::PacketPtr> packets;
  size_t packets_before_flush = 0;
  std::vector<stage::Frame> decoded;

  bool IsReordered() const {
    return !std::is_sorted(packets.begin(), packets.end(),
                           [](const auto& a, const auto& b) { return a->pts < b->pts; });
  }
  double Bitrate() const {
    double bits = 0;
    for (const media::PacketPtr& packet : packets) bits += 8 * packet->size;
    return bits * 25 / static_cast<double>(packets.size());
  }
  std::vector<int> Keyframes() const {
    std::vector<int> numbers;
    for (const media::PacketPtr& packet : packets) {
      if (media::IsKeyframe(*packet))
        numbers.push_back(static_cast<int>(packet->pts / kFrameTicks));
    }
    return numbers;
  }
};

// The decoder is told only the codec and its header, so every tag comes from the bitstream.
std::vector<stage::Frame> Decode(const AVCodecParameters& described,
                                 std::span<const media::PacketPtr> packets) {
  const media::ParametersPtr parameters = media::NewParameters();
  parameters->codec_type = AVMEDIA_TYPE_VIDEO;
  parameters->codec_id = described.codec_id;
  if (described.extradata_size > 0) {
    media::SetExtradata(*parameters,
                        {described.extradata, static_cast<size_t>(described.extradata_size)});
  }
  AVStream stream{};
  stream.codecpar = parameters.get();
  stream.time_base = {1, 90000};
  const auto decoder = Must(software::OpenSoftwareDecoder(stream, {}, 1, false));
  std::vector<stage::Frame> frames;
  const stage::FrameSink keep = [&](stage::Frame frame) {
    frames.push_back(std::move(frame));
    return absl::OkStatus();
  };
  for (const media::PacketPtr& packet : packets) Must(decoder->Decode(packet.get(), keep));
  Must(decoder->Decode(nullptr, keep));
  EXPECT_EQ(decoder->damaged_packets(), 0);
  return frames;
}

class Encoding : public GpuTest, public testing::WithParamInterface<plan::VideoCodec> {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (HasEnded()) return;
    gpu().SetVerdicts(
        {{nvidia::FeatureName(nvidia::Feature::kSessionReuse, plan::NameOf(GetParam())), true}});
    nvenc_ = gpu().nvenc().value_or(nvidia::EngineCapabilities{});
    if (nvenc_.formats.empty()) END_TEST_WITHOUT_GPU(nvenc_.detail);
    if (Support(8) == nullptr) {
      GTEST_SKIP() << "this GPU or SDK does not encode " << plan::NameOf(GetParam());
    }
    gpu().ReleaseIdle({});
  }

  const nvidia::CodecSupport* Support(int depth) const {
    return nvenc_.Find(plan::NameOf(GetParam()), depth, 420, kSize);
  }

  static plan::EncoderSettings Settings(plan::Preset preset = plan::Preset::kFast) {
    return {.codec = GetParam(),
            .profile =
                GetParam() == plan::VideoCodec::kH264 ? plan::Profile::kHigh : plan::Profile::kMain,
            .size = kSize,
            .color = plan::kBt709,
            .preset = preset,
            .rate = {.nvenc_quality = 22}};
  }

  // Checks what every stream owes: each frame once, at its time, and DTS in order.
  Outcome Encode(const plan::EncoderSettings& settings, const Job& job = {}) {
    const auto encoder = Must(nvidia::OpenNvencEncoder(gpu(), gpu_queue(), settings));
    Outcome outcome;
    const media::PacketSink keep = [&](media::PacketPtr packet) {
      EXPECT_LE(packet->dts, packet->pts);
      EXPECT_TRUE(outcome.packets.empty() ? media::IsKeyframe(*packet)
                                          : packet->dts > outcome.packets.back()->dts);
      outcome.packets.push_back(std::move(packet));
      return absl::OkStatus();
    };
    std::vector<stage::Frame> inputs;
    for (const int64_t time : job.times) {
      const int number = static_cast<int>(inputs.size());
      inputs.push_back(Paint(encoder->input_format(), settings.size, job.scene(number)));
      const bool forced = std::ranges::count(job.forced_keyframes, number) > 0;
      Must(encoder->Encode(ToDevice(gpu_queue(), inputs.back()), {time, forced}, keep));
      if (settings.low_latency) Must(encoder->Collect(stage::Encoder::Wait::kForAll, keep));
    }
    outcome.packets_before_flush = outcome.packets.size();
    Must(encoder->Flush(keep));
    EXPECT_EQ(encoder->parameters().extradata_size > 0, settings.global_header);
    parameters_ = Must(media::CopyParameters(encoder->parameters()));
    outcome.decoded = Decode(*parameters_, outcome.packets);
    EXPECT_EQ(outcome.decoded.size(), inputs.size());
    for (size_t i = 0; i < std::min(inputs.size(), outcome.decoded.size()); ++i) {
      EXPECT_EQ(outcome.decoded[i].info().pts, job.times[i]);
      EXPECT_LE(Compare(outcome.decoded[i], inputs[i]).mean, job.greatest_mean_error) << i;
    }
    return outcome;
  }

  nvidia::NvencConfig ConfigFor(const plan::EncoderSettings& settings) {
    const auto handle = Must(nvidia::NvencHandle::Open(gpu().context(), gpu().open_encoders()));
    return Must(nvidia::MakeNvencConfig(*handle, settings, *Support(settings.bit_depth)));
  }

  const AVCodecParameters& last_parameters() const { return *parameters_; }

 private:
  nvidia::EngineCapabilities nvenc_;
  media::ParametersPtr parameters_;
};

INSTANTIATE_TEST_SUITE_P(Nvenc, Encoding,
                         testing::Values(plan::VideoCodec::kH264, plan::VideoCodec::kHevc,
                                         plan::VideoCodec::kAv1),
                         [](const auto& test) { return plan::NameOf(test.param); });

TEST_P(Encoding, EveryPresetEncodesAndLooksFurtherAhead) {
  std::vector<int> lookaheads;
  for (const plan::Preset preset :
       {plan::Preset::kFastest, plan::Preset::kFast, plan::Preset::kBalanced, plan::Preset::kSlow,
        plan::Preset::kBest}) {
    SCOPED_TRACE(static_cast<int>(preset));
    lookaheads.push_back(ConfigFor(Settings(preset)).tools.lookahead);
    // Enough to go round the ring of buffers.
    const Outcome outcome = Encode(Settings(preset), {EvenTimes(lookaheads.back() + 20)});
    EXPECT_GT(outcome.packets_before_flush, 0U);
  }
  EXPECT_TRUE(std::ranges::is_sorted(lookaheads));
  EXPECT_EQ(lookaheads.back() > 0, Support(8)->lookahead);
}

TEST_P(Encoding, ALowerQualityNumberSpendsMoreBits) {
  const auto bitrate_at = [&](int quality) {
    plan::EncoderSettings settings = Settings();
    settings.rate.nvenc_quality = quality;
    return Encode(settings, {EvenTimes(6), {}, NoisyWaves, 10}).Bitrate();
  };
  EXPECT_GT(bitrate_at(18), 1.5 * bitrate_at(40));
}

TEST_P(Encoding, ACappedQualityGivesTheDriverTheCapAndItsBuffer) {
  plan::EncoderSettings settings = Settings();
  settings.rate = {.nvenc_quality = 30, .max_bitrate = 500'000, .buffer_bits = 1'000'000};
  const NV_ENC_RC_PARAMS rate = ConfigFor(settings).config.rcParams;
  EXPECT_EQ(rate.targetQuality, 30);
  EXPECT_EQ(rate.maxBitRate, 500'000U);
  EXPECT_EQ(rate.averageBitRate, 0U);
  EXPECT_EQ(rate.vbvBufferSize, 1'000'000U);
  EXPECT_EQ(Encode(settings, {EvenTimes(4), {}, Waves, 6}).packets.size(), 4U);
}

TEST_P(Encoding, EachProfileAndALevelAreAccepted) {
  plan::EncoderSettings settings = Settings();
  settings.level = 41;
  for (const plan::Profile profile : {plan::Profile::kMain, plan::Profile::kBaseline}) {
    if (profile == plan::Profile::kBaseline && GetParam() != plan::VideoCodec::kH264) continue;
    settings.profile = profile;
    const bool reordered = Encode(settings).IsReordered();
    EXPECT_FALSE(reordered && profile == plan::Profile::kBaseline);
  }
}

TEST_P(Encoding, VariableAndConstantRatesFollowTheTarget) {
  for (const plan::RateControl::Mode mode :
       {plan::RateControl::Mode::kVariable, plan::RateControl::Mode::kConstant}) {
    const bool constant = mode == plan::RateControl::Mode::kConstant;
    const int64_t target = constant ? 900'000 : 300'000;
    plan::EncoderSettings settings = Settings();
    settings.rate = {.mode = mode,
                     .bitrate = target,
                     .max_bitrate = constant ? target : 2 * target,
                     .buffer_bits = target / 2};
    EXPECT_EQ(ConfigFor(settings).config.rcParams.rateControlMode,
              constant ? NV_ENC_PARAMS_RC_CBR : NV_ENC_PARAMS_RC_VBR);
    EXPECT_NEAR(Encode(settings, {EvenTimes(40), {}, NoisyWaves, 12}).Bitrate() / target, 1, 0.5);
  }
}

TEST_P(Encoding, BFramesKeepDtsBeforePtsAtAVariableRate) {
  // Gaps far below and far above the nominal one, from the first frame on.
  std::vector<int64_t> times{500, 1, 2, 90000, 1, 3600, 40000, 7, 7, 7, 7, 3600, 200000, 1, 1, 9};
  std::partial_sum(times.begin(), times.end(), times.begin());
  for (const plan::Preset preset : {plan::Preset::kFast, plan::Preset::kBalanced}) {
    // AV1 reorders inside its packets.
    EXPECT_EQ(Encode(Settings(preset), {times}).IsReordered(),
              GetParam() != plan::VideoCodec::kAv1 && Support(8)->max_b_frames > 0);
  }
}

TEST_P(Encoding, LowLatencyGivesEachPacketAtOnce) {
  plan::EncoderSettings settings = Settings(plan::Preset::kBest);
  settings.low_latency = true;
  const Outcome outcome = Encode(settings);
  EXPECT_EQ(outcome.packets_before_flush, 12U);
  for (const media::PacketPtr& packet : outcome.packets) EXPECT_EQ(packet->dts, packet->pts);
}

TEST_P(Encoding, ForcedKeyframesAreTheOnlyOnesAndEachStartsAStream) {
  for (const bool global_header : {true, false}) {
    plan::EncoderSettings settings = Settings(plan::Preset::kBalanced);
    settings.fixed_gop = true;
    settings.gop_frames = 10;
    settings.global_header = global_header;
    const Outcome outcome = Encode(settings, {EvenTimes(24), {0, 10, 11, 18}});
    ASSERT_EQ(outcome.Keyframes(), (std::vector{0, 10, 11, 18}));
    EXPECT_EQ(Decode(last_parameters(), std::span(outcome.packets).subspan(18)).size(), 6U);
  }
}

TEST_P(Encoding, KeyframesComeAtLeastOnceAGop) {
  for (const int gop : {1, 2, 5}) {
    plan::EncoderSettings settings = Settings();
    settings.gop_frames = gop;
    EXPECT_LT(ConfigFor(settings).config.frameIntervalP, gop);
    std::vector<int> keyframes = Encode(settings).Keyframes();
    keyframes.push_back(12);
    std::adjacent_difference(keyframes.begin(), keyframes.end(), keyframes.begin());
    EXPECT_EQ(std::ranges::max(keyframes), gop);
  }
}

TEST_P(Encoding, TheBitstreamCarriesColourTagsAndPixelShape) {
  plan::EncoderSettings settings = Settings();
  settings.color = {AVCOL_PRI_BT470BG, AVCOL_TRC_SMPTE170M, AVCOL_SPC_BT709};
  settings.pixel_aspect = {4, 3};
  const Outcome outcome = Encode(settings, {EvenTimes(2)});
  const stage::FrameInfo& info = outcome.decoded.at(0).info();
  EXPECT_EQ(info.color, settings.color);
  if (GetParam() != plan::VideoCodec::kAv1) {
    EXPECT_EQ(av_cmp_q(info.pixel_aspect, {4, 3}), 0);
  }
}

TEST_P(Encoding, EncodesHdrIn10Bits) {
  plan::EncoderSettings settings = Settings();
  settings.bit_depth = 10;
  settings.profile = plan::Profile::kMain10;
  settings.color = {AVCOL_PRI_BT2020, AVCOL_TRC_SMPTE2084, AVCOL_SPC_BT2020_NCL};
  if (Support(10) == nullptr) {
    EXPECT_TRUE(
        absl::IsUnimplemented(nvidia::OpenNvencEncoder(gpu(), gpu_queue(), settings).status()));
    return;
  }
  const Outcome outcome = Encode(settings, {EvenTimes(4)});
  EXPECT_EQ(outcome.decoded.at(0).picture().BitDepth(), 10);
  EXPECT_EQ(outcome.decoded.at(0).info().color, settings.color);
}

TEST_P(Encoding, FlushesStreamsShorterThanItsDelay) {
  for (const int frames : {1, 2, 0, 3}) {
    EXPECT_EQ(std::ssize(Encode(Settings(plan::Preset::kBest), {EvenTimes(frames)}).packets),
              frames);
  }
}

TEST_P(Encoding, AnAbandonedSessionIsClosed) {
  for (const int frames : {0, 2, 25}) {
    auto encoder =
        Must(nvidia::OpenNvencEncoder(gpu(), gpu_queue(), Settings(plan::Preset::kBalanced)));
    const stage::Frame frame =
        ToDevice(gpu_queue(), Paint(encoder->input_format(), kSize, Waves()));
    const media::PacketSink discard = [](media::PacketPtr) { return absl::OkStatus(); };
    for (const int64_t time : EvenTimes(frames)) Must(encoder->Encode(frame, {time}, discard));
    EXPECT_EQ(gpu().open_encoders(), 1);
    encoder.reset();
    EXPECT_EQ(gpu().open_encoders(), 0);
  }
}

TEST_P(Encoding, AReusedSessionCarriesNothingOver) {
  const plan::EncoderSettings settings = Settings(plan::Preset::kBalanced);
  const Outcome first = Encode(settings);
  Encode(settings, {EvenTimes(7), {3}, NoisyWaves, 10});
  const Outcome again = Encode(settings);
  EXPECT_EQ(gpu().open_encoders(), 1);
  ASSERT_EQ(again.decoded.size(), first.decoded.size());
  for (size_t i = 0; i < first.decoded.size(); ++i) {
    EXPECT_EQ(Compare(again.decoded[i], first.decoded[i]).greatest, 0) << i;
  }
}

TEST_P(Encoding, IdleSessionsAreCappedAndReleased) {
  plan::EncoderSettings settings = Settings(plan::Preset::kFastest);
  for (int i = 0; i < 10; ++i, ++settings.gop_frames) Encode(settings, {EvenTimes(1)});
  EXPECT_GT(gpu().open_encoders(), 1);
  EXPECT_LE(gpu().open_encoders(), 8);
  EXPECT_FALSE(gpu().ReleaseIdle(std::chrono::hours(1)));
  EXPECT_TRUE(gpu().ReleaseIdle({}));
  EXPECT_EQ(gpu().open_encoders(), 0);
}

TEST_P(Encoding, ASizeBeyondTheCardIsLeftToSoftware) {
  for (const plan::Size size : {plan::Size{16, 16}, plan::Size{16384, 144}}) {
    plan::EncoderSettings settings = Settings();
    settings.size = size;
    EXPECT_TRUE(
        absl::IsUnimplemented(nvidia::OpenNvencEncoder(gpu(), gpu_queue(), settings).status()));
  }
  EXPECT_EQ(gpu().open_encoders(), 0);
}

TEST_P(Encoding, ASessionIsKeptOnlyOnceReuseHasPassedItsTest) {
  gpu().SetVerdicts({});
  Encode(Settings(plan::Preset::kBalanced));
  EXPECT_EQ(gpu().open_encoders(), 0);
}

TEST_F(GpuTest, PassesItsSelfTestAndKeepsNothing) {
  EXPECT_EQ(self_test::QuickSelfTest(gpu(), {}), absl::OkStatus());
  for (const std::vector<self_test::FeatureTest>& tests :
       {self_test::NvdecTests(), self_test::NvencTests()}) {
    for (const self_test::FeatureTest& test : tests) {
      if (!test.applies(gpu())) continue;
      EXPECT_EQ(self_test::RunFeatureTest(gpu(), test, {}), absl::OkStatus()) << test.feature;
    }
  }
  EXPECT_EQ(gpu().open_encoders(), 0);
  EXPECT_EQ(gpu().idle_decoders().size(), 0U);
  for (const BufferKind kind : {BufferKind::kDevice, BufferKind::kPinned})
    EXPECT_EQ(gpu().idle_buffers(kind).size(), 0U);
}

TEST_F(GpuTest, BuffersPassFromLaneToLaneUntilReleased) {
  gpu().ReleaseIdle({});
  for (const BufferKind kind : {BufferKind::kDevice, BufferKind::kPinned}) {
    const auto allocate = [&] {
      const auto other = Must(nvidia::GpuQueue::Open(gpu()));
      return Must(other->Allocate(kind, 1000))->address();
    };
    const uint64_t first = allocate();
    EXPECT_EQ(allocate(), first);
    EXPECT_EQ(gpu().idle_buffers(kind).size(), 1U);
    EXPECT_TRUE(gpu().ReleaseIdle({}));
    EXPECT_EQ(gpu().idle_buffers(kind).size(), 0U);
  }
}

}  // namespace
}  // namespace transcoded::test

// What the H.264 encoder for the CUDA cores makes, as libavcodec and NVDEC see it.

#include "codec/h264/cuda_encoder.h"

#include <gmock/gmock.h>

#include <map>
#include <random>

#include "absl/strings/str_cat.h"
#include "codec/chain/hardware_decoder.h"
#include "codec/h264/kernels/residual_4x4.h"
#include "codec/h264/kernels/residual_8x8.h"
#include "codec/media/bitstream.h"
#include "codec/self_test/pattern.h"
#include "codec/software/software_stages.h"
#include "tests/unit/codec/footage.h"
#include "tests/unit/codec/gpu_fixture.h"
#include "tests/unit/codec/image.h"

namespace transcoded::test {
namespace {

using Mode = plan::RateControl::Mode;
using testing::ElementsAre;

constexpr int64_t kTicksPerFrame = 3600;

struct Video {
  Content content = Content::kMoving;
  int frames = 12;
  uint32_t seed = 1;
  std::vector<int> forced_keyframes;
  // From this frame on, all come two seconds later.
  int gap_at = INT32_MAX;
};

struct Encoded {
  media::ParametersPtr parameters;
  std::vector<media::PacketPtr> packets;
  size_t packets_before_flush = 0;
  std::map<int64_t, std::vector<uint8_t>> reconstructions;

  double Bitrate() const {
    double bits = 0;
    for (const media::PacketPtr& packet : packets) bits += 8 * packet->size;
    return bits * 25 / static_cast<double>(packets.size());
  }

  std::vector<int> Keyframes() const {
    std::vector<int> numbers;
    for (const media::PacketPtr& packet : packets) {
      EXPECT_EQ(media::IsKeyframe(*packet),
                media::IsCleanStart(AV_CODEC_ID_H264, media::BytesOf(*packet)));
      if (media::IsKeyframe(*packet))
        numbers.push_back(static_cast<int>(packet->pts / kTicksPerFrame));
    }
    return numbers;
  }

  // In bits, in a decoder's buffer that fills at the maximum rate.
  double LeastFullness(const plan::RateControl& rate, double fullness) const {
    double least = fullness;
    int64_t last_dts = packets.front()->dts;
    for (const media::PacketPtr& packet : packets) {
      const int64_t ticks = packet->dts - std::exchange(last_dts, packet->dts);
      fullness = std::min<double>(fullness + rate.max_bitrate * ticks / 90000.0, rate.buffer_bits);
      fullness -= 8 * packet->size;
      least = std::min(least, fullness);
    }
    return least;
  }
};

plan::EncoderSettings Settings(plan::Size size = {96, 64}) {
  return {.size = size, .color = plan::kBt709, .rate = {.software_quality = 23}};
}

class CudaEncoder : public GpuTest {
 protected:
  absl::StatusOr<Encoded> TryToEncode(const plan::EncoderSettings& settings, const Video& video,
                                      bool reconstruct = false) {
    Encoded encoded;
    const h264::ReconstructionSink keep_planes = [&](int64_t pts, std::vector<uint8_t> planes) {
      encoded.reconstructions[pts] = std::move(planes);
    };
    const auto encoder =
        Must(h264::OpenCudaEncoder(gpu_queue(), settings, reconstruct ? keep_planes : nullptr));
    const media::PacketSink keep = [&](media::PacketPtr packet) {
      EXPECT_LE(packet->dts, packet->pts);
      EXPECT_TRUE(encoded.packets.empty() || packet->dts > encoded.packets.back()->dts);
      encoded.packets.push_back(std::move(packet));
      return absl::OkStatus();
    };
    for (int number = 0; number < video.frames; ++number) {
      const stage::Frame frame =
          ToDevice(gpu_queue(), DrawFootage(video.content, settings.size, number, video.seed));
      const bool forced = std::ranges::count(video.forced_keyframes, number) > 0;
      RETURN_IF_ERROR(encoder->Encode(
          frame, {(number + (number >= video.gap_at ? 50 : 0)) * kTicksPerFrame, forced}, keep));
      if (settings.low_latency) Must(encoder->Collect(stage::Encoder::Wait::kForAll, keep));
    }
    encoded.packets_before_flush = encoded.packets.size();
    RETURN_IF_ERROR(encoder->Flush(keep));
    encoded.parameters = Must(media::CopyParameters(encoder->parameters()));
    return encoded;
  }

  // Checks what every stream owes: libavcodec gives each frame once, at its time, exactly as the
  // encoder reconstructed it.
  Encoded Encode(const plan::EncoderSettings& settings, const Video& video = {}) {
    Encoded encoded = Must(TryToEncode(settings, video, /*reconstruct=*/true));
    EXPECT_EQ(std::ssize(encoded.reconstructions), video.frames);
    // The decoder is told only the codec and its header, so every tag comes from the bitstream.
    const media::ParametersPtr bare = media::NewParameters();
    bare->codec_type = AVMEDIA_TYPE_VIDEO;
    bare->codec_id = AV_CODEC_ID_H264;
    if (settings.global_header) media::SetExtradata(*bare, media::HeaderOf(*encoded.parameters));
    const auto decoder = Must(software::OpenSoftwareDecoder(StreamOf(*bare), {}, 1, false));
    decoded_ = Must(self_test::DecodeAll(*decoder, encoded.packets));
    EXPECT_EQ(decoder->damaged_packets(), 0);
    ExpectReconstructions(encoded, decoded_);
    return encoded;
  }

  void ExpectReconstructions(const Encoded& encoded, const std::vector<stage::Frame>& frames) {
    ASSERT_EQ(frames.size(), encoded.reconstructions.size());
    auto frame = frames.begin();
    for (const auto& [pts, planes] : encoded.reconstructions) {
      ASSERT_EQ(frame->info().pts, pts);
      ASSERT_TRUE(PlanesOf(frame->on_device() ? ToHost(gpu_queue(), *frame) : frame->Share()) ==
                  planes)
          << "frame " << pts / kTicksPerFrame;
      ++frame;
    }
  }

  // Of the frames that Encode decoded last, in 8-bit levels.
  double WorstMeanError(const Video& video) const {
    double worst = 0;
    for (int number = 0; number < video.frames; ++number) {
      const stage::Frame& frame = decoded_.at(number);
      worst = std::max(worst, Compare(frame, DrawFootage(video.content, frame.picture().size,
                                                         number, video.seed))
                                  .mean);
    }
    return worst;
  }

  static AVStream StreamOf(AVCodecParameters& parameters) {
    AVStream stream{};
    stream.codecpar = &parameters;
    stream.time_base = {1, 90000};
    return stream;
  }

  std::vector<stage::Frame> decoded_;
};

struct Case {
  plan::EncoderSettings settings;
  Video video;
};

// Each content in turn, with everything else by chance.
Case RandomCase(uint32_t seed, plan::Size least, plan::Size most) {
  std::mt19937 random(seed);
  const auto between = [&](int low, int high) {
    return low + static_cast<int>(random() % (high - low + 1));
  };
  Case drawn{Settings({2 * between(least.width / 2, most.width / 2),
                       2 * between(least.height / 2, most.height / 2)}),
             {static_cast<Content>(seed % kContents),
              between(1, kSceneFrames + 4),
              seed,
              {between(0, 30)}}};
  plan::EncoderSettings& settings = drawn.settings;
  settings.profile = between(0, 3) == 0 ? plan::Profile::kMain : plan::Profile::kHigh;
  settings.rate.software_quality = between(1, 51);
  settings.low_latency = between(0, 4) == 0;
  settings.global_header = between(0, 1) == 0;
  if (between(0, 2) == 0) settings.tuning.b_frames = between(0, 3);
  if (between(0, 4) == 0) settings.tuning.b_references = false;
  if (between(0, 2) == 0) settings.tuning.lookahead = between(0, 8);
  if (between(0, 4) == 0) {
    settings.rate = {.mode = Mode::kConstantQp};
    settings.tuning.qp = std::clamp(between(-10, 60), 0, 51);
  }
  return drawn;
}

// Set TRANSCODED_SWEEP to try another number of cases.
uint32_t SweepSize(uint32_t usual) {
  const char* more = std::getenv("TRANSCODED_SWEEP");
  return more != nullptr ? std::stoul(more) : usual;
}

TEST_F(CudaEncoder, LibavcodecDecodesExactlyWhatWasReconstructed) {
  for (uint32_t seed = 0; seed < SweepSize(140) && !HasFailure(); ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    const Case drawn = RandomCase(seed, {2, 2}, {130, 100});
    Encode(drawn.settings, drawn.video);
  }
}

TEST_F(CudaEncoder, NvdecDecodesExactlyWhatWasReconstructed) {
  if (gpu().nvdec().formats.empty()) END_TEST_WITHOUT_GPU(gpu().nvdec().detail);
  for (uint32_t seed = 0; seed < SweepSize(140) / 10 && !HasFailure(); ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    const Case drawn = RandomCase(seed, {64, 64}, {260, 150});
    const Encoded encoded = Encode(drawn.settings, drawn.video);
    const AVStream stream = StreamOf(*encoded.parameters);
    media::ProgressTracker tracker;
    plan::Notes notes;
    const auto decoder = Must(chain::OpenHardwareDecoder(
        gpu_queue(), stream, true, false, [] { return absl::InternalError("NVDEC gave up"); },
        tracker, notes));
    ExpectReconstructions(encoded, Must(self_test::DecodeAll(*decoder, encoded.packets)));
  }
}

// The digest is that of the simulated driver, and changes whenever the encoder's choices do.
TEST_F(CudaEncoder, EveryCardGivesTheSameBytes) {
  uint64_t digest = 0;
  for (uint32_t seed = 0; seed < 2 * kContents; ++seed) {
    const Case drawn = RandomCase(seed, {120, 80}, {330, 190});
    const Encoded encoded = Must(TryToEncode(drawn.settings, drawn.video));
    for (const media::PacketPtr& packet : encoded.packets) {
      for (const uint8_t byte : media::BytesOf(*packet)) digest = digest * 1099511628211 + byte;
    }
  }
  EXPECT_EQ(digest, 1247837038166153142U);
}

TEST_F(CudaEncoder, ABetterQualityIsCloserToTheSourceAndLarger) {
  plan::EncoderSettings settings = Settings();
  double last_error = 20;
  double last_bitrate = 0;
  for (const int quality : {40, 30, 20, 10, 1}) {
    settings.rate.software_quality = quality;
    const double bitrate = Encode(settings).Bitrate();
    EXPECT_GT(bitrate, 1.3 * last_bitrate);
    last_bitrate = bitrate;
    EXPECT_LT(WorstMeanError({}), last_error);
    last_error = WorstMeanError({});
  }
  EXPECT_LT(last_error, 1);
}

TEST_F(CudaEncoder, MotionMakesFramesMuchSmallerThanKeyframes) {
  plan::EncoderSettings settings = Settings({160, 96});
  settings.rate = {.mode = Mode::kConstantQp};
  settings.tuning.qp = 30;
  const double predicted = Encode(settings).Bitrate();
  settings.gop_frames = 1;
  EXPECT_LT(predicted, 0.5 * Encode(settings).Bitrate());
}

TEST_F(CudaEncoder, NoiseKeepsWithinTheBitsThatAMacroblockMayHave) {
  plan::EncoderSettings settings = Settings({32, 32});
  settings.rate = {.mode = Mode::kConstantQp};
  for (int qp = 0; qp <= 42; qp += 2) {
    settings.tuning.qp = qp;
    for (const Content content : {Content::kNoise, Content::kHarshNoise}) {
      const Encoded encoded = Encode(settings, {content, 3});
      for (const media::PacketPtr& packet : encoded.packets) {
        EXPECT_LE(8 * media::Unescape(media::BytesOf(*packet)).size(), 4U * 3200) << "QP " << qp;
      }
    }
  }
}

// A few macroblocks of each of these come near the limit, and are coded in another way.
TEST_F(CudaEncoder, NoiseAtTheHighestQpDecodesExactly) {
  plan::EncoderSettings settings = Settings({320, 192});
  settings.rate = {.mode = Mode::kConstantQp};
  settings.tuning.qp = 51;
  for (const plan::Profile profile : {plan::Profile::kMain, plan::Profile::kHigh}) {
    settings.profile = profile;
    Encode(settings, {Content::kHarshNoise, 10});
  }
}

TEST(CudaResidual, LevelsThatWouldPassSixteenBitsAreRefused) {
  const h264::Quantiser quantiser = h264::Quantiser::For(51, 1);
  for (const int level : {2, 12}) {
    h264::Levels levels[4] = {};
    levels[0].level[0] = levels[0].level[1] = static_cast<int16_t>(level);
    h264::Block samples[4] = {};
    EXPECT_EQ(h264::Reconstruct4x4(levels, 0, quantiser, samples[0]), level == 2);
    EXPECT_EQ(h264::Residual8x8().Reconstruct(levels, 0xf, quantiser, samples), level == 2);
  }
}

TEST_F(CudaEncoder, KeyframesComeAtCutsAndAtTheGopsEndAndWhereForced) {
  plan::EncoderSettings settings = Settings({128, 96});
  EXPECT_THAT(Encode(settings, {Content::kCuts, 40}).Keyframes(), ElementsAre(0, 15, 30));
  settings.gop_frames = 10;
  EXPECT_THAT(Encode(settings, {.frames = 26, .forced_keyframes = {13, 14}}).Keyframes(),
              ElementsAre(0, 10, 13, 14, 24));
  settings.fixed_gop = true;
  EXPECT_THAT(Encode(settings, {Content::kCuts, 40, 1, {22}}).Keyframes(), ElementsAre(0, 22));
}

TEST_F(CudaEncoder, CountersWrapInALongGop) {
  plan::EncoderSettings settings = Settings({48, 32});
  settings.fixed_gop = true;
  EXPECT_THAT(Encode(settings, {.frames = 150}).Keyframes(), ElementsAre(0));
}

TEST_F(CudaEncoder, LowLatencyHoldsNothingBack) {
  plan::EncoderSettings settings = Settings();
  settings.low_latency = true;
  const Encoded encoded = Encode(settings);
  EXPECT_EQ(encoded.packets_before_flush, encoded.packets.size());
  EXPECT_EQ(encoded.parameters->video_delay, 0);
}

TEST_F(CudaEncoder, NoFramesGiveNoPackets) {
  EXPECT_TRUE(Must(TryToEncode(Settings(), {.frames = 0})).packets.empty());
}

TEST_F(CudaEncoder, AnAverageBitrateIsMet) {
  plan::EncoderSettings settings = Settings();
  for (const bool live : {false, true}) {
    for (const int bitrate : {40'000, 300'000}) {
      settings.low_latency = live;
      settings.rate = {.mode = Mode::kVariable, .bitrate = bitrate};
      EXPECT_NEAR(Encode(settings, {Content::kCuts, 100}).Bitrate(), bitrate, 0.06 * bitrate)
          << live;
    }
  }
}

TEST_F(CudaEncoder, AnAverageBitrateHoldsThroughAFadeIn) {
  plan::EncoderSettings settings = Settings();
  settings.rate = {.mode = Mode::kVariable, .bitrate = 30'000};
  EXPECT_NEAR(Encode(settings, {Content::kFadeIn, 100}).Bitrate(), 30'000, 3'000);
}

TEST_F(CudaEncoder, ACapHoldsEvenWhenNoiseBurstsIn) {
  plan::EncoderSettings settings = Settings();
  settings.rate = {.software_quality = 10, .max_bitrate = 60'000, .buffer_bits = 30'000};
  for (const bool live : {false, true}) {
    for (const Content content : {Content::kBurst, Content::kCuts, Content::kNoise}) {
      settings.low_latency = live;
      const Encoded encoded = Encode(settings, {content, 60});
      EXPECT_GE(encoded.LeastFullness(settings.rate, 27'000), 0);
      // Noise is either dropped or very large, so only ordinary pictures can use all of the cap.
      EXPECT_GT(encoded.Bitrate(), (content == Content::kCuts ? 0.9 : 0.4) * 60'000);
    }
  }
}

TEST_F(CudaEncoder, AConstantBitrateIsFilledOut) {
  plan::EncoderSettings settings = Settings();
  settings.rate = {
      .mode = Mode::kConstant, .bitrate = 100'000, .max_bitrate = 100'000, .buffer_bits = 50'000};
  for (const Content content : {Content::kFlat, Content::kCuts}) {
    const Encoded encoded = Encode(settings, {content, 100});
    EXPECT_GE(encoded.LeastFullness(settings.rate, 35'000), 0);
    EXPECT_NEAR(encoded.Bitrate(), 100'000, 6'000);
  }
  // A gap in the timestamps is not made up for by emptying the buffer.
  EXPECT_GT(Encode(settings, {Content::kFlat, 40, 1, {}, 20}).LeastFullness(settings.rate, 35'000),
            25'000);
}

TEST_F(CudaEncoder, ACapThatCannotHoldIsAnError) {
  plan::EncoderSettings settings = Settings();
  settings.rate = {.software_quality = 23, .max_bitrate = 500, .buffer_bits = 500};
  EXPECT_TRUE(Is(TryToEncode(settings, {}).status(), kInvalidSpec));
}

TEST_F(CudaEncoder, TheHeaderTellsTheLevelTheColoursAndThePixelAspect) {
  const auto level_of = [&](const plan::EncoderSettings& settings) {
    return media::DeclaredLevel(AV_CODEC_ID_H264,
                                media::HeaderOf(*Encode(settings, {.frames = 5}).parameters));
  };
  plan::EncoderSettings settings = Settings();
  settings.pixel_aspect = {40, 33};
  EXPECT_EQ(level_of(settings), 10);
  EXPECT_EQ(av_cmp_q(decoded_[0].info().pixel_aspect, {40, 33}), 0);
  EXPECT_TRUE(decoded_[0].info().color == plan::kBt709);
  settings.rate.max_bitrate = settings.rate.buffer_bits = 30'000'000;
  EXPECT_EQ(level_of(settings), 41);

  EXPECT_EQ(level_of(Settings({1920, 16})), 31);

  // This level has room for only two frames of this size, which is too few for a pyramid.
  settings = Settings({352, 288});
  settings.frame_rate = {5, 1};
  settings.level = 11;
  EXPECT_EQ(level_of(settings), 11);
  EXPECT_EQ(Encode(settings, {.frames = 1}).parameters->video_delay, 1);
}

}  // namespace
}  // namespace transcoded::test

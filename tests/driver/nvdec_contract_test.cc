#include <algorithm>
#include <cstdio>

#include "tests/driver/contract.h"
#include "tests/driver/nvdec_client.h"

namespace transcoded::driver_test {
namespace {

using NvdecContract = Contract;

constexpr cudaVideoCodec kH264 = cudaVideoCodec_H264;
constexpr cudaVideoCodec kHevc = cudaVideoCodec_HEVC;
constexpr cudaVideoChromaFormat k420 = cudaVideoChromaFormat_420;

std::string Geometry(const CUVIDEOFORMAT& format) {
  char text[100];
  const auto& area = format.display_area;
  std::snprintf(text, sizeof text, "%ux%u showing %d,%d to %d,%d", format.coded_width,
                format.coded_height, area.left, area.top, area.right, area.bottom);
  return text;
}

std::string Limits(const CUVIDDECODECAPS& caps) {
  char text[100];
  std::snprintf(text, sizeof text, "%ux%u to %ux%u", caps.nMinWidth, caps.nMinHeight,
                caps.nMaxWidth, caps.nMaxHeight);
  return text;
}

std::vector<Image> Expected(const std::vector<Packet>& h264) {
  return DecodeInSoftware(kH264, h264).images;
}

TEST_F(NvdecContract, ReportsItsLimits) {
  const CUVIDDECODECAPS h264 = DecoderCaps(kH264, k420, 8);
  EXPECT_EQ(Limits(h264), "48x16 to 4096x4096");
  EXPECT_EQ(h264.nMaxMBCount, 65536U);
  EXPECT_GE(h264.nNumNVDECs, 1);
  EXPECT_EQ(Limits(DecoderCaps(kHevc, k420, 10)), "144x144 to 8192x8192");
  EXPECT_EQ(Limits(DecoderCaps(cudaVideoCodec_VP9, k420, 8)), "128x128 to 8192x8192");
  const CUVIDDECODECAPS missing = DecoderCaps(kH264, cudaVideoChromaFormat_444, 8);
  EXPECT_EQ(missing.bIsSupported, 0);
  EXPECT_EQ(Limits(missing), "0x0 to 0x0");
}

struct Coding {
  const char* name;
  cudaVideoCodec codec;
  const char* pixel_format = "yuv420p";
  int depth = 8;
  cudaVideoChromaFormat chroma = k420;
};

void PrintTo(const Coding& coding, std::ostream* out) { *out << coding.name; }

class NvdecCodecContract : public Contract, public testing::WithParamInterface<Coding> {};

TEST_P(NvdecCodecContract, DecodesLikeLibavcodec) {
  const Coding& coding = GetParam();
  const CUVIDDECODECAPS caps = DecoderCaps(coding.codec, coding.chroma, coding.depth);
  if (!caps.bIsSupported) GTEST_SKIP() << "this GPU does not decode " << coding.name;
  const auto clip = MakeClip({coding.codec, 328, 182, 12, coding.pixel_format});
  NvdecClient client(gpu());
  ASSERT_EQ(client.Play(coding.codec, clip), 0) << client.callbacks;
  ASSERT_EQ(client.formats.size(), 1U) << client.callbacks;
  ASSERT_EQ(client.images.size(), 12U) << client.callbacks;
  std::printf("%s; %d surfaces; status %d; %s, %u macroblocks, formats %#x; %s\n",
              Geometry(client.formats[0]).c_str(), client.formats[0].min_num_decode_surfaces,
              client.statuses[0], Limits(caps).c_str(), caps.nMaxMBCount, caps.nOutputFormatMask,
              client.callbacks.c_str());
  const std::vector<Image> expected = DecodeInSoftware(coding.codec, clip).images;
  if (coding.codec > cudaVideoCodec_VC1) {
    EXPECT_EQ(Difference(client.images, expected), "");
    return;
  }
  // The older standards allow decoders to round differently.
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_GT(Psnr(client.images[i], expected[i]), 45) << "frame " << i;
    EXPECT_EQ(client.images[i].timestamp, expected[i].timestamp);
  }
}

INSTANTIATE_TEST_SUITE_P(
    , NvdecCodecContract,
    testing::Values(Coding{"H264", kH264}, Coding{"Hevc", kHevc},
                    Coding{"Hevc10", kHevc, "yuv420p10", 10},
                    Coding{"Hevc12", kHevc, "yuv420p12", 12},
                    Coding{"Hevc444", kHevc, "yuv444p", 8, cudaVideoChromaFormat_444},
                    Coding{"Hevc444Deep", kHevc, "yuv444p10", 10, cudaVideoChromaFormat_444},
                    Coding{"Vp8", cudaVideoCodec_VP8}, Coding{"Vp9", cudaVideoCodec_VP9},
                    Coding{"Av1", cudaVideoCodec_AV1}, Coding{"Mpeg1", cudaVideoCodec_MPEG1},
                    Coding{"Mpeg2", cudaVideoCodec_MPEG2}, Coding{"Mpeg4", cudaVideoCodec_MPEG4}),
    testing::PrintToStringParamName());

TEST_F(NvdecContract, DescribesTheSequence) {
  NvdecClient client(gpu());
  const char* options =
      "aspect=4/3,color_range=pc,color_primaries=bt2020,color_trc=smpte2084,colorspace=bt2020nc";
  ASSERT_EQ(client.Play(kH264, MakeClip({kH264, 1920, 1080, 1, "yuv420p", options})), 0);
  ASSERT_EQ(client.formats.size(), 1U);
  const CUVIDEOFORMAT& format = client.formats[0];
  EXPECT_EQ(Geometry(format), "1920x1088 showing 0,0 to 1920,1080");
  EXPECT_EQ(format.display_aspect_ratio.x, 64);
  EXPECT_EQ(format.display_aspect_ratio.y, 27);
  EXPECT_EQ(format.frame_rate.numerator, 25 * format.frame_rate.denominator);
  EXPECT_EQ(format.progressive_sequence, 1);
  const auto& signal = format.video_signal_description;
  EXPECT_EQ(std::vector<int>({signal.video_full_range_flag, signal.color_primaries,
                              signal.transfer_characteristics, signal.matrix_coefficients}),
            std::vector<int>({1, 9, 16, 9}));
  EXPECT_EQ(client.statuses, std::vector<int>{cuvidDecodeStatus_Success});
}

TEST_F(NvdecContract, WaitsForTheNextPacketUnlessToldThatThePictureEnds) {
  const auto clip = MakeClip({.frames = 3, .options = "bf=0"});
  NvdecClient client(gpu());
  client.Start(kH264);
  EXPECT_EQ(client.Feed(clip[0]), 0);
  EXPECT_EQ(std::ranges::count(client.callbacks, 'd'), 0) << client.callbacks;
  EXPECT_EQ(client.Feed(clip[1]), 0);
  EXPECT_EQ(client.callbacks, "Sdo");
  EXPECT_EQ(client.Finish(), 0);
  EXPECT_EQ(client.callbacks, "Sdodo");

  client.Start(kH264);
  EXPECT_EQ(client.Feed(clip[0], CUVID_PKT_ENDOFPICTURE), 0);
  EXPECT_EQ(client.callbacks, "Sdo");
  EXPECT_EQ(client.Feed(clip[1], CUVID_PKT_ENDOFPICTURE), 0);
  EXPECT_EQ(client.callbacks, "Sdodo");
  EXPECT_EQ(client.Finish(), 0);
}

TEST_F(NvdecContract, DisplayDelayHoldsPicturesBack) {
  const auto clip = MakeClip({.frames = 6, .options = "bf=0"});
  NvdecClient client(gpu());
  client.Start(kH264, 2);
  for (const Packet& packet : clip) EXPECT_EQ(client.Feed(packet, CUVID_PKT_ENDOFPICTURE), 0);
  EXPECT_EQ(client.images.size(), 4U) << client.callbacks;
  EXPECT_EQ(client.Finish(), 0);
  EXPECT_EQ(Difference(client.images, Expected(clip)), "");
}

TEST_F(NvdecContract, DecodesAheadOfDisplayWhenThereAreBFrames) {
  NvdecClient client(gpu());
  ASSERT_EQ(client.Play(kH264, MakeClip({})), 0);
  EXPECT_EQ(std::ranges::count(client.callbacks, 'd'), 12) << client.callbacks;
  EXPECT_NE(client.callbacks.find("dd"), std::string::npos) << client.callbacks;
}

TEST_F(NvdecContract, ReportsInterlacingAndWeavesTheFields) {
  const auto clip = MakeClip({.height = 192, .frames = 4, .interlaced = true});
  NvdecClient client(gpu());
  ASSERT_EQ(client.Play(kH264, clip), 0);
  ASSERT_EQ(client.displayed.size(), 4U);
  EXPECT_EQ(client.formats[0].progressive_sequence, 0);
  EXPECT_EQ(client.displayed[0].progressive_frame, 0);
  EXPECT_EQ(client.displayed[0].top_field_first, 1);
  EXPECT_EQ(Difference(client.images, Expected(clip)), "");
}

TEST_F(NvdecContract, AnOddSizeRoundedUpIsNotScaled) {
  const auto clip = MakeClip({cudaVideoCodec_VP9, 161, 131, 1});
  NvdecClient client(gpu());
  ASSERT_EQ(client.Play(cudaVideoCodec_VP9, clip), 0);
  ASSERT_EQ(client.images.size(), 1U);
  const Image expected = DecodeInSoftware(cudaVideoCodec_VP9, clip).images.at(0);
  const auto row = [](const Image& image) {
    return Bytes(&image.bytes[130 * 162], &image.bytes[130 * 162 + 161]);
  };
  EXPECT_EQ(row(client.images[0]), row(expected)) << Geometry(client.formats[0]);
}

TEST_F(NvdecContract, IgnoresVp9sOrderToShowAPictureAgain) {
  std::vector<Packet> clip = MakeClip({cudaVideoCodec_VP9, 320, 180, 3});
  clip.push_back({{0x88}, 3 * kFrameTicks});
  NvdecClient client(gpu());
  ASSERT_EQ(client.Play(cudaVideoCodec_VP9, clip), 0);
  EXPECT_EQ(DecodeInSoftware(cudaVideoCodec_VP9, clip).images.size(), 4U);
  EXPECT_EQ(client.images.size(), 3U);
}

TEST_F(NvdecContract, GivesAHiddenVp8FramesTimeToTheNextPicture) {
  std::vector<Packet> clip = MakeClip({cudaVideoCodec_VP8, 320, 180, 4});
  clip[1].bytes[0] &= ~0x10;
  NvdecClient client(gpu());
  ASSERT_EQ(client.Play(cudaVideoCodec_VP8, clip), 0);
  ASSERT_EQ(client.images.size(), 3U);
  EXPECT_EQ(client.images[1].timestamp, clip[1].timestamp);
}

TEST_F(NvdecContract, ADecoderServesOneParserAfterAnother) {
  NvdecClient client(gpu());
  client.reconfigure = false;
  ASSERT_EQ(client.Play(kH264, MakeClip({.frames = 5})), 0);
  const auto second = MakeClip({.options = "crf=35"});
  ASSERT_EQ(client.Play(kH264, second), 0);
  EXPECT_EQ(Difference(client.images, Expected(second)), "");
}

TEST_F(NvdecContract, ADecoderKeepsItsCropUntilReconfigured) {
  const auto taller = MakeClip({.height = 192, .frames = 2});
  NvdecClient client(gpu());
  ASSERT_EQ(client.Play(kH264, MakeClip({.height = 180, .frames = 2})), 0);
  client.reconfigure = false;
  ASSERT_EQ(client.Play(kH264, taller), 0);
  ASSERT_EQ(client.images.size(), 2U);
  const Bytes whole = Expected(taller)[0].bytes;
  EXPECT_TRUE(std::equal(&whole[0], &whole[320 * 180], client.images[0].bytes.begin()))
      << "the first 180 rows should come out, unscaled";
  client.reconfigure = true;
  ASSERT_EQ(client.Play(kH264, taller), 0);
  EXPECT_EQ(Difference(client.images, Expected(taller)), "");
}

TEST_F(NvdecContract, ShowsTheOldSequenceBeforeAnnouncingANewOne) {
  std::vector<Packet> clip = MakeClip({.frames = 6});
  for (Packet packet : MakeClip({.width = 256, .height = 144, .frames = 6})) {
    packet.timestamp += 6 * kFrameTicks;
    clip.push_back(packet);
  }
  NvdecClient client(gpu());
  ASSERT_EQ(client.Play(kH264, clip), 0) << client.callbacks;
  const std::string before = client.callbacks.substr(0, client.callbacks.rfind('S'));
  EXPECT_EQ(std::ranges::count(before, 'o'), 6) << client.callbacks;
  EXPECT_EQ(Difference(client.images, Expected(clip)), "");
}

TEST_F(NvdecContract, EndOfPictureGivesTheSamePicturesInEveryStartCodeCodec) {
  for (const cudaVideoCodec codec : {kH264, kHevc, cudaVideoCodec_MPEG2}) {
    const auto clip = MakeClip({codec});
    NvdecClient client(gpu());
    ASSERT_EQ(client.Play(codec, clip), 0);
    const std::vector<Image> expected = client.images;
    client.Start(codec);
    for (const Packet& packet : clip) EXPECT_EQ(client.Feed(packet, CUVID_PKT_ENDOFPICTURE), 0);
    EXPECT_EQ(client.Finish(), 0);
    EXPECT_EQ(Difference(client.images, expected), "") << "codec " << codec;
  }
}

}  // namespace
}  // namespace transcoded::driver_test

#include <algorithm>

#include "tests/driver/contract.h"
#include "tests/driver/nvenc_client.h"

namespace transcoded::driver_test {
namespace {

constexpr double kGood = 35;

class NvencContract : public Contract {
 protected:
  void SetUp() override {
    Contract::SetUp();
    if (IsSkipped()) return;
    const NvencClient probe(gpu());
    if (probe.open_status == 0) return;
    EXPECT_EQ(probe.session, nullptr);
    END_TEST_WITHOUT_GPU("opening an encoder returned " + std::to_string(probe.open_status));
  }
};

size_t TotalBytes(const NvencClient& client) {
  size_t bytes = 0;
  for (const Packet& packet : client.packets) bytes += packet.bytes.size();
  return bytes;
}

bool Contains(const Packet& packet, const Bytes& part) {
  return !part.empty() && std::search(packet.bytes.begin(), packet.bytes.end(), part.begin(),
                                      part.end()) != packet.bytes.end();
}

TEST_F(NvencContract, BFramesWaitForThePictureAfterThem) {
  for (const cudaVideoCodec codec : {cudaVideoCodec_H264, cudaVideoCodec_HEVC}) {
    NvencClient client(
        gpu(), codec == cudaVideoCodec_H264 ? NV_ENC_CODEC_H264_GUID : NV_ENC_CODEC_HEVC_GUID);
    client.config.frameIntervalP = 4;
    ASSERT_EQ(client.Initialize(), 0);
    client.Encode(11);
    EXPECT_EQ(client.answers, "+...+...+..");
    client.Finish();
    ASSERT_EQ(client.types, "IPBBBPBBBPB");
    EXPECT_EQ(client.packets[1].timestamp, 4);
    EXPECT_GT(client.Quality(codec), kGood) << "codec " << codec;
  }
}

TEST_F(NvencContract, LookaheadHoldsTheNewestPicturesBack) {
  NvencClient client(gpu());
  client.config.frameIntervalP = 3;
  client.config.rcParams.enableLookahead = 1;
  client.config.rcParams.lookaheadDepth = 8;
  ASSERT_EQ(client.Initialize(), 0);
  client.Encode(20);
  EXPECT_EQ(client.answers.substr(0, 8), "........");
  EXPECT_GT(client.packets.size(), 0U) << client.answers;
  client.Finish();
  EXPECT_GT(client.Quality(cudaVideoCodec_H264), kGood);
}

TEST_F(NvencContract, IdrsComeByPeriodAndOnRequest) {
  NvencClient client(gpu());
  client.config.gopLength = client.config.encodeCodecConfig.h264Config.idrPeriod = 4;
  client.config.encodeCodecConfig.h264Config.repeatSPSPPS = 1;
  ASSERT_EQ(client.Initialize(), 0);
  client.Encode(6);
  EXPECT_EQ(client.Submit(client.Prepare(), NV_ENC_PIC_FLAG_FORCEIDR), 0);
  client.Finish();
  ASSERT_EQ(client.types, "IPPPIPI");
  EXPECT_EQ(DecodeInSoftware(cudaVideoCodec_H264, {client.packets[6]}).images.size(), 1U);
}

TEST_F(NvencContract, HeadersAreSentOnceByDefault) {
  NvencClient client(gpu());
  client.config.gopLength = client.config.encodeCodecConfig.h264Config.idrPeriod = 2;
  ASSERT_EQ(client.Initialize(), 0);
  const Bytes headers = client.SequenceParams();
  client.Encode(3);
  ASSERT_EQ(client.types, "IPI");
  EXPECT_TRUE(Contains(client.packets[0], headers));
  EXPECT_FALSE(Contains(client.packets[2], headers));
}

TEST_F(NvencContract, AResetSessionStartsANewStreamAtANewSize) {
  NvencClient client(gpu());
  client.config.frameIntervalP = 3;
  client.config.encodeCodecConfig.h264Config.repeatSPSPPS = 1;
  ASSERT_EQ(client.Initialize(), 0);
  client.Encode(6);
  client.Finish();
  client.params.encodeWidth = 256;
  client.params.encodeHeight = 144;
  ASSERT_EQ(client.Reset(), 0);
  client.Encode(4);
  client.Finish();
  EXPECT_EQ(client.types, "IPBB");
  EXPECT_GT(client.Quality(cudaVideoCodec_H264), kGood);
}

TEST_F(NvencContract, WritesTagsProfileAndCaptions) {
  NvencClient client(gpu());
  client.config.frameIntervalP = 2;
  client.config.profileGUID = NV_ENC_H264_PROFILE_MAIN_GUID;
  client.params.darWidth = 64;
  client.params.darHeight = 27;
  auto& vui = client.config.encodeCodecConfig.h264Config.h264VUIParameters;
  vui.videoSignalTypePresentFlag = vui.colourDescriptionPresentFlag = vui.videoFullRangeFlag = 1;
  vui.colourPrimaries = static_cast<decltype(vui.colourPrimaries)>(9);
  vui.transferCharacteristics = static_cast<decltype(vui.transferCharacteristics)>(16);
  vui.colourMatrix = static_cast<decltype(vui.colourMatrix)>(1);
  Bytes a53 = {0xb5, 0, 0x31, 'G', 'A', '9', '4', 3, 0x41, 0xff, 0xfc, 'h', 'i', 0xff};
  NV_ENC_SEI_PAYLOAD captions = {static_cast<uint32_t>(a53.size()), 4, a53.data()};
  client.adjust_picture = [&](NV_ENC_PIC_PARAMS& picture) {
    picture.codecPicParams.h264PicParams.seiPayloadArray = &captions;
    picture.codecPicParams.h264PicParams.seiPayloadArrayCnt = 1;
  };
  ASSERT_EQ(client.Initialize(), 0);
  client.Encode(3);
  client.Finish();
  const Reference result = DecodeInSoftware(cudaVideoCodec_H264, client.packets);
  EXPECT_EQ(result.colours, "pc/bt2020/smpte2084/bt709");
  EXPECT_EQ(result.pixel_aspect, "4:3");
  EXPECT_EQ(result.profile, "Main");
  EXPECT_EQ(result.captions, Bytes({0xfc, 'h', 'i'}));
}

TEST_F(NvencContract, RateControlDecidesTheSize) {
  const auto encode = [this](NV_ENC_PARAMS_RC_MODE mode, int quality, int bitrate) {
    NvencClient client(gpu());
    client.config.rcParams.rateControlMode = mode;
    client.config.rcParams.targetQuality = quality;
    client.config.rcParams.averageBitRate = client.config.rcParams.vbvBufferSize = bitrate;
    EXPECT_EQ(client.Initialize(), 0);
    client.Encode(50);
    client.Finish();
    return 8.0 * TotalBytes(client) / 2;
  };
  EXPECT_GT(encode(NV_ENC_PARAMS_RC_VBR, 15, 0), encode(NV_ENC_PARAMS_RC_VBR, 40, 0) * 1.5);
  EXPECT_NEAR(encode(NV_ENC_PARAMS_RC_CBR, 0, 100'000), 100'000, 40'000);
  EXPECT_NEAR(encode(NV_ENC_PARAMS_RC_VBR, 0, 100'000), 100'000, 40'000);
}

TEST_F(NvencContract, EncodesTenBitHevc) {
  NvencClient client(gpu(), NV_ENC_CODEC_HEVC_GUID);
  client.UseTenBits();
  client.config.frameIntervalP = 3;
  ASSERT_EQ(client.Initialize(), 0);
  client.Encode(5);
  client.Finish();
  EXPECT_EQ(DecodeInSoftware(cudaVideoCodec_HEVC, client.packets).profile, "Main 10");
  EXPECT_GT(client.Quality(cudaVideoCodec_HEVC), kGood);
}

TEST_F(NvencContract, WritesHdrMetadata) {
#if NVENCAPI_MAJOR_VERSION >= 13
  NvencClient client(gpu(), NV_ENC_CODEC_HEVC_GUID);
  client.UseTenBits();
  client.config.encodeCodecConfig.hevcConfig.outputMasteringDisplay = 1;
  client.config.encodeCodecConfig.hevcConfig.outputMaxCll = 1;
  MASTERING_DISPLAY_INFO display = {{13250, 34500}, {7500, 3000}, {34000, 16000},
                                    {15635, 16450}, 10'000'000,   50};
  CONTENT_LIGHT_LEVEL light = {1000, 400};
  client.adjust_picture = [&](NV_ENC_PIC_PARAMS& picture) {
    picture.codecPicParams.hevcPicParams.pMasteringDisplay = &display;
    picture.codecPicParams.hevcPicParams.pMaxCll = &light;
  };
  ASSERT_EQ(client.Initialize(), 0);
  client.Encode(1);
  const Reference result = DecodeInSoftware(cudaVideoCodec_HEVC, client.packets);
  EXPECT_EQ(result.max_content_light, 1000U);
  EXPECT_DOUBLE_EQ(result.red_x, 0.68);
#else
  GTEST_SKIP() << "needs the headers of SDK 13";
#endif
}

TEST_F(NvencContract, Av1PacketsKeepTheirOrder) {
#if NVENCAPI_MAJOR_VERSION >= 12
  {
    const NvencClient probe(gpu());
    uint32_t codecs = 0;
    ASSERT_EQ(probe.api.nvEncGetEncodeGUIDCount(probe.session, &codecs), 0);
    if (codecs < 3) GTEST_SKIP() << "this GPU does not encode AV1";
  }
  NvencClient client(gpu(), NV_ENC_CODEC_AV1_GUID);
  client.config.frameIntervalP = 4;
  NV_ENC_CONFIG_AV1& av1 = client.config.encodeCodecConfig.av1Config;
  av1.colorPrimaries = NV_ENC_VUI_COLOR_PRIMARIES_BT2020;
  av1.transferCharacteristics = NV_ENC_VUI_TRANSFER_CHARACTERISTIC_SMPTE2084;
  av1.matrixCoefficients = NV_ENC_VUI_MATRIX_COEFFS_BT2020_NCL;
  Bytes light = {3, 232, 1, 144};
  NV_ENC_AV1_OBU_PAYLOAD metadata = {4, 1, light.data()};
  client.adjust_picture = [&](NV_ENC_PIC_PARAMS& picture) {
    picture.codecPicParams.av1PicParams.obuPayloadArray = &metadata;
    picture.codecPicParams.av1PicParams.obuPayloadArrayCnt = 1;
  };
  ASSERT_EQ(client.Initialize(), 0);
  const Bytes header = client.SequenceParams();
  client.Encode(9);
  client.Finish();
  ASSERT_EQ(client.packets.size(), 9U);
  EXPECT_TRUE(Contains(client.packets[0], header));
  EXPECT_TRUE(std::ranges::is_sorted(client.packets, {}, &Packet::timestamp));
  EXPECT_GT(client.Quality(cudaVideoCodec_AV1), kGood);
  const Reference result = DecodeInSoftware(cudaVideoCodec_AV1, client.packets);
  EXPECT_EQ(result.colours, "tv/bt2020/smpte2084/bt2020nc");
  EXPECT_EQ(result.max_content_light, 1000U);
#else
  GTEST_SKIP() << "needs the headers of SDK 12";
#endif
}

}  // namespace
}  // namespace transcoded::driver_test

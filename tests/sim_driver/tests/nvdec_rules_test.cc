#include "tests/driver/nvdec_client.h"
#include "tests/sim_driver/tests/machine.h"

namespace transcoded::driver_test {
namespace {

constexpr cudaVideoCodec kH264 = cudaVideoCodec_H264;

class NvdecRules : public Machine {
 protected:
  // Decodes with a decoder that is created wrongly.
  void ExpectRefused(const std::string& rule, const std::string& call,
                     void (*adjust)(CUVIDDECODECREATEINFO&)) {
    ExpectCaught(rule, call, [adjust] {
      const Gpu gpu;
      NvdecClient client(gpu);
      client.adjust = adjust;
      EXPECT_NE(client.Play(kH264, MakeClip({.frames = 1})), 0);
    });
  }

  // A decoded picture, and the means to map it.
  struct Shown {
    const Gpu& gpu;
    CUvideodecoder decoder;
    int index;
    CUdeviceptr address = 0;

    int Map() {
      unsigned pitch = 0;
      CUVIDPROCPARAMS params = {.progressive_frame = 1, .output_stream = gpu.stream};
      return cuvidMapVideoFrame64(decoder, index, &address, &pitch, &params);
    }
  };

  void ExpectCaughtOnDisplay(const std::string& rule, const std::string& call,
                             void (*misuse)(Shown&)) {
    ExpectCaught(rule, call, [misuse] {
      const Gpu gpu;
      NvdecClient client(gpu);
      client.on_display = [&](const CUVIDPARSERDISPINFO& info) {
        Shown shown{gpu, client.decoder, info.picture_index};
        misuse(shown);
        return 1;
      };
      EXPECT_EQ(client.Play(kH264, MakeClip({.frames = 1})), 0);
    });
  }
};

TEST_F(NvdecRules, Creation) {
  const char* create = "cuvidCreateDecoder";
  ExpectRefused("size_limit", create, [](auto& info) { info.ulMaxWidth = 4112; });
  ExpectRefused("size_limit", create, [](auto& info) { info.ulWidth = 32; });
  ExpectRefused("size_limit", create, [](auto& info) { info.ulTargetHeight = 179; });
  ExpectRefused("size_limit", create, [](auto& info) { info.display_area.bottom = 200; });
  ExpectRefused("unsupported", create, [](auto& info) { info.bitDepthMinus8 = 2; });
  ExpectRefused("decode_surfaces", create, [](auto& info) { info.ulNumDecodeSurfaces = 33; });
  ExpectRefused("decode_surfaces", "cuvidParseVideoData",
                [](auto& info) { info.ulNumDecodeSurfaces = 2; });
  ExpectRefused("decoder_mismatch", "cuvidDecodePicture",
                [](auto& info) { info.ulWidth = info.ulMaxWidth = 640; });
  ExpectCaught("no_context", "cuvidGetDecoderCaps", [] {
    CUVIDDECODECAPS caps = {kH264};
    EXPECT_EQ(cuInit(0), 0);
    EXPECT_EQ(cuvidGetDecoderCaps(&caps), 201);
  });
}

TEST_F(NvdecRules, Mapping) {
  ExpectCaughtOnDisplay("map_order", "cuvidMapVideoFrame", [](Shown& shown) {
    ++shown.index;
    EXPECT_NE(shown.Map(), 0);
  });
  ExpectCaughtOnDisplay("map_order", "cuvidMapVideoFrame", [](Shown& shown) {
    for (const int expected : {0, 0, 205}) EXPECT_EQ(shown.Map(), expected);
  });
  ExpectCaughtOnDisplay("wrong_context", "cuvidMapVideoFrame", [](Shown& shown) {
    const Gpu other;
    EXPECT_EQ(shown.Map(), 201);
  });
  ExpectCaughtOnDisplay("leak", "cuvidDestroyDecoder", [](Shown& s) { EXPECT_EQ(s.Map(), 0); });
  ExpectCaughtOnDisplay("unmapped_frame", "cuMemcpyDtoHAsync", [](Shown& shown) {
    uint8_t byte = 0;
    EXPECT_EQ(shown.Map(), 0);
    EXPECT_EQ(cuvidUnmapVideoFrame64(shown.decoder, shown.address), 0);
    EXPECT_EQ(cuMemcpyDtoHAsync(&byte, shown.address, 1, shown.gpu.stream), 0);
  });
  ExpectCaughtOnDisplay("race", "cuvidUnmapVideoFrame", [](Shown& shown) {
    const DeviceMemory copy(64);
    EXPECT_EQ(shown.Map(), 0);
    EXPECT_EQ(cuStreamSynchronize(shown.gpu.stream), 0);
    EXPECT_EQ(cuMemcpyDtoDAsync(copy.address, shown.address, 64, nullptr), 0);
    EXPECT_EQ(cuvidUnmapVideoFrame64(shown.decoder, shown.address), 0);
  });
}

TEST_F(NvdecRules, Reconfiguring) {
  ExpectCaughtOnDisplay("reconfigure", "cuvidReconfigureDecoder", [](Shown& shown) {
    CUVIDRECONFIGUREDECODERINFO change = {320, 192, 320, 180, 12};
    EXPECT_NE(cuvidReconfigureDecoder(shown.decoder, &change), 0);
  });
  ExpectCaught("size_limit", "cuvidReconfigureDecoder", [] {
    const Gpu gpu;
    NvdecClient client(gpu);
    EXPECT_EQ(client.Play(kH264, MakeClip({.frames = 1})), 0);
    EXPECT_NE(client.Play(kH264, MakeClip({.width = 352, .frames = 1})), 0);
  });
}

TEST_F(NvdecRules, EndOfPictureDropsTheRestOfThePacket) {
  ExpectCaught("end_of_picture", "cuvidParseVideoData", [] {
    std::vector<Packet> clip = MakeClip({.frames = 2});
    for (const uint8_t byte : clip[1].bytes) clip[0].bytes.push_back(byte);
    const Gpu gpu;
    NvdecClient client(gpu);
    client.Start(kH264);
    EXPECT_EQ(client.Feed(clip[0], CUVID_PKT_ENDOFPICTURE), 0);
    EXPECT_EQ(client.Finish(), 0);
    EXPECT_EQ(client.images.size(), 1U);
  });
}

TEST_F(NvdecRules, EndOfPictureDropsAPictureThatFollowsOneLeftWaiting) {
  ExpectCaught("end_of_picture", "cuvidParseVideoData", [] {
    const std::vector<Packet> clip = MakeClip({.frames = 2});
    const Gpu gpu;
    NvdecClient client(gpu);
    client.Start(kH264);
    EXPECT_EQ(client.Feed(clip[0]), 0);
    EXPECT_EQ(client.Feed(clip[1], CUVID_PKT_ENDOFPICTURE), 0);
    EXPECT_EQ(client.Finish(), 0);
    EXPECT_EQ(client.images.size(), 1U);
  });
}

TEST_F(NvdecRules, AVp8DecoderServesOneStream) {
  ExpectCaught("vp8_reuse", "cuvidDecodePicture", [] {
    const std::vector<Packet> clip = MakeClip({.codec = cudaVideoCodec_VP8, .frames = 2});
    const Gpu gpu;
    NvdecClient client(gpu);
    EXPECT_EQ(client.Play(cudaVideoCodec_VP8, clip), 0);
    EXPECT_NE(client.Play(cudaVideoCodec_VP8, clip), 0);
  });
}

TEST_F(NvdecRules, DamagedInputIsConcealedAndNoViolation) {
  Run([] {
    std::vector<Packet> clip = MakeClip({.options = "crf=5"});
    clip[0].bytes.resize(clip[0].bytes.size() * 2 / 3);
    clip.erase(clip.begin() + 4);
    const Gpu gpu;
    NvdecClient client(gpu);
    EXPECT_EQ(client.Play(kH264, clip), 0);
    ASSERT_EQ(client.images.size(), DecodeInSoftware(kH264, clip).images.size());
    EXPECT_EQ(client.statuses.at(0), cuvidDecodeStatus_Error_Concealed);
  });
}

}  // namespace
}  // namespace transcoded::driver_test

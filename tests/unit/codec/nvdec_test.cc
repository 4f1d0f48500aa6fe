// What becomes of NVDEC's surfaces and sessions. Coding tools are in tests/differential.

#include "codec/nvidia/nvdec_session.h"
#include "tests/unit/codec/clips.h"
#include "tests/unit/codec/decoder_comparison.h"
#include "tests/unit/codec/gpu_fixture.h"

namespace transcoded::test {
namespace {

constexpr const char* kX264WithBFrames = "preset=veryfast x264-params=bframes=3:b-adapt=0";
constexpr const char* kX265 = "preset=ultrafast x265-params=log-level=none:pools=none";

class Nvdec : public NvdecTest {
 protected:
  DecoderComparison Check(const char* name, const std::vector<Scene>& scenes,
                          const char* decoder = "nvdec") {
    SCOPED_TRACE(name);
    WriteClip(ScratchFolder() / name, scenes);
    DecoderComparison result = Must(CompareDecoders(gpu_queue(), ScratchFolder() / name));
    EXPECT_EQ(result.decoder, decoder) << result.notes;
    EXPECT_EQ(result.Discrepancies(), "");
    int frames = 0;
    for (const Scene& scene : scenes) frames += scene.frames;
    EXPECT_EQ(result.frames, frames);
    return result;
  }
};

TEST_F(Nvdec, H264OfOneFrame) { Check("one.mp4", {{.frames = 1}}); }

TEST_F(Nvdec, H264With1080RowsCodedAs1088) {
  const plan::Size size{256, 1080};
  EXPECT_EQ(Check("tall.mp4", {{.options = "preset=ultrafast", .size = size, .frames = 3}}).sizes,
            std::vector{size});
}

TEST_F(Nvdec, H264CroppedOnTheLeftAndTop) {
  EXPECT_EQ(Check("crop.ts", {{.options = "preset=veryfast x264-params=crop-rect=18,6,4,2"}}).sizes,
            (std::vector{plan::Size{298, 172}}));
}

TEST_F(Nvdec, InterlacedH264AndMpeg2InBothFieldOrders) {
  for (const bool top : {true, false}) {
    const Scene h264{.options = "preset=veryfast flags=+ildct+ilme", .top_field_first = top};
    EXPECT_EQ(Check("interlaced.ts", {h264}).interlaced_frames, 12);
    const Scene mpeg2{
        .encoder = "mpeg2video", .options = "bf=2 flags=+ildct+ilme", .top_field_first = top};
    EXPECT_EQ(Check("interlaced-mpeg2.ts", {mpeg2}).interlaced_frames, 12);
  }
}

TEST_F(Nvdec, TheSizeChangesMidStream) {
  const std::vector<plan::Size> sizes{{320, 180}, {192, 144}, {400, 240}};
  std::vector<Scene> scenes(sizes.size(), {.options = kX264WithBFrames, .frames = 7});
  for (size_t i = 0; i < sizes.size(); ++i) scenes[i].size = sizes[i];
  EXPECT_EQ(Check("resized.ts", scenes).sizes, sizes);
}

TEST_F(Nvdec, SoftwareTakesOverMidStreamWithoutLosingAFrame) {
  const Scene beyond_nvdec{.options = kX264WithBFrames, .format = AV_PIX_FMT_YUV444P};
  Check("to-444.ts", {{.options = kX264WithBFrames}, beyond_nvdec}, "nvdec+h264");
}

TEST_F(Nvdec, HevcOf8And10Bits) {
  Check("8.mp4", {{"libx265", kX265}});
  Check("10.mkv", {{"libx265", kX265, {322, 182}, AV_PIX_FMT_YUV420P10}});
}

TEST_F(Nvdec, Vp9OfAnOddSize) {
  const plan::Size odd{321, 181};
  EXPECT_EQ(Check("odd.webm", {{"libvpx-vp9", "deadline=realtime cpu-used=8", odd}}).sizes,
            std::vector{odd});
}

TEST_F(Nvdec, Mpeg1And2WithAPartOfAMacroblock) {
  for (const plan::Size size : {plan::Size{328, 182}, plan::Size{354, 200}}) {
    Check("narrow1.mpg", {{"mpeg1video", "bf=2 b=1M", size}});
    Check("narrow2.ts", {{"mpeg2video", "bf=2 b=1M", size}});
  }
}

TEST_F(Nvdec, AReusedDecoderCarriesNothingOver) {
  gpu().ReleaseIdle({});
  // All are coded as 320x192, so one decoder serves them.
  const std::string cropped = std::string(kX264WithBFrames) + ":crop-rect=32,16,0,0";
  for (const Scene& scene : {Scene{.options = cropped}, Scene{.options = kX264WithBFrames},
                             Scene{.options = kX264WithBFrames, .size = {310, 190}, .frames = 5}}) {
    Check("reused.ts", {scene});
    EXPECT_EQ(gpu().idle_decoders().size(), 1U);
  }
  EXPECT_FALSE(gpu().ReleaseIdle(std::chrono::hours(1)));
  EXPECT_TRUE(gpu().ReleaseIdle({}));
  EXPECT_EQ(gpu().idle_decoders().size(), 0U);
}

}  // namespace
}  // namespace transcoded::test

// NVDEC's frames beside libavcodec's.

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "codec/nvidia/nvdec_session.h"
#include "tests/unit/codec/clips.h"
#include "tests/unit/codec/gpu_fixture.h"

namespace transcoded::test {
namespace {

constexpr const char* kX264WithBFrames = "preset=veryfast x264-params=bframes=3:b-adapt=0";
constexpr const char* kX265 = "preset=ultrafast x265-params=log-level=none:pools=none";

// The older standards leave the rounding of the inverse DCT open, and its errors add up over a GOP.
bool HasExactTransform(const std::string& codec) { return !codec.starts_with("mpeg"); }

void ExpectSameFrames(const DecoderComparison& result) {
  EXPECT_EQ(result.frames, result.reference_frames);
  EXPECT_LE(result.greatest_difference, HasExactTransform(result.codec) ? 0 : 8);
  EXPECT_LE(result.mean_difference, 0.5);
  EXPECT_EQ(result.different_timestamps, 0);
  EXPECT_EQ(result.different_interlacing, 0) << result.interlaced_frames << " are interlaced";
  EXPECT_EQ(result.different_captions, 0);
}

class Nvdec : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (!IsSkipped() && gpu().nvdec().formats.empty()) GTEST_SKIP() << gpu().nvdec().detail;
  }

  DecoderComparison Check(const char* name, const std::vector<Scene>& scenes,
                          const char* decoder = "nvdec") {
    SCOPED_TRACE(name);
    WriteClip(ScratchFolder() / name, scenes);
    DecoderComparison result = Must(CompareDecoders(lane(), ScratchFolder() / name));
    EXPECT_EQ(result.decoder, decoder) << result.notes;
    ExpectSameFrames(result);
    int frames = 0;
    for (const Scene& scene : scenes) frames += scene.frames;
    if (!scenes[0].without_first_gop) {
      EXPECT_EQ(result.frames, frames);
    }
    return result;
  }
};

TEST_F(Nvdec, H264WithBFramesInEachContainer) {
  for (const char* name : {"b.mp4", "b.mkv", "b.ts"}) {
    EXPECT_EQ(Check(name, {{.options = kX264WithBFrames}}).interlaced_frames, 0);
  }
}

TEST_F(Nvdec, H264OfOneFrame) { Check("one.mp4", {{.frames = 1}}); }

TEST_F(Nvdec, H264With1080RowsCodedAs1088) {
  const Size size{256, 1080};
  EXPECT_EQ(Check("tall.mp4", {{.options = "preset=ultrafast", .size = size, .frames = 3}}).sizes,
            std::vector{size});
}

TEST_F(Nvdec, H264CroppedOnTheLeftAndTop) {
  EXPECT_EQ(Check("crop.ts", {{.options = "preset=veryfast x264-params=crop-rect=18,6,4,2"}}).sizes,
            (std::vector{Size{298, 172}}));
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

TEST_F(Nvdec, AnOpenGopStartLosesOnlyItsLeadingPictures) {
  const std::string gop = ":open-gop=1:keyint=10:min-keyint=10:scenecut=0:bframes=3:b-adapt=0";
  for (Scene scene : {Scene{"libx264", kX264WithBFrames + gop}, Scene{"libx265", kX265 + gop}}) {
    scene.frames = 24;
    scene.without_first_gop = true;
    EXPECT_EQ(Check("open-gop.ts", {scene}).frames, 14) << scene.encoder;
  }
}

TEST_F(Nvdec, TheSizeChangesMidStream) {
  const std::vector<Size> sizes{{320, 180}, {192, 144}, {400, 240}};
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
  const Size odd{321, 181};
  EXPECT_EQ(Check("odd.webm", {{"libvpx-vp9", "deadline=realtime cpu-used=8", odd}}).sizes,
            std::vector{odd});
}

TEST_F(Nvdec, Mpeg2) { Check("mpeg2.ts", {{"mpeg2video", "bf=2 b=1M"}}); }

TEST_F(Nvdec, Mpeg1And2WithAPartOfAMacroblock) {
  for (const Size size : {Size{328, 182}, Size{354, 200}}) {
    Check("narrow1.mpg", {{"mpeg1video", "bf=2 b=1M", size}});
    Check("narrow2.ts", {{"mpeg2video", "bf=2 b=1M", size}});
  }
}

TEST_F(Nvdec, Mpeg4) { Check("mpeg4.mp4", {{"mpeg4", "bf=2 b=1M"}}); }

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

TEST_F(Nvdec, EveryFileOfTheMediaFolder) {
  const char* folder = std::getenv("TRANSCODED_TEST_MEDIA");
  if (folder == nullptr) GTEST_SKIP() << "TRANSCODED_TEST_MEDIA names no folder of videos";
  std::vector<std::filesystem::path> paths(std::filesystem::directory_iterator(folder), {});
  std::sort(paths.begin(), paths.end());
  int compared = 0;
  for (const std::filesystem::path& path : paths) {
    if (!std::filesystem::is_regular_file(path)) continue;
    SCOPED_TRACE(path.filename());
    const absl::StatusOr<DecoderComparison> result = CompareDecoders(lane(), path);
    std::printf("%-36s ", path.filename().c_str());
    if (!result.ok()) {
      std::printf("not compared: %s\n", std::string(result.status().message()).c_str());
      EXPECT_TRUE(absl::IsInvalidArgument(result.status()));
      continue;
    }
    std::printf(
        "%-10s by %-12s %5d of %5d frames, greatest difference %g; differing: %d timestamps, %d "
        "interlace flags, %d captions%s %s %s\n",
        result->codec.c_str(), result->decoder.c_str(), result->frames, result->reference_frames,
        result->greatest_difference, result->different_timestamps, result->different_interlacing,
        result->different_captions, result->damaged ? " (damaged)" : "", result->notes.c_str(),
        result->software_only.c_str());
    // No standard says what a damaged picture looks like.
    if (!result->damaged && result->software_only.empty()) ExpectSameFrames(*result);
    ++compared;
  }
  EXPECT_GT(compared, 0);
}

}  // namespace
}  // namespace transcoded::test

// NVDEC beside libavcodec, on streams with the coding tools that real files use.

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/str_replace.h"
#include "tests/differential/samples.h"
#include "tests/unit/codec/clips.h"
#include "tests/unit/codec/decoder_comparison.h"
#include "tests/unit/codec/gpu_fixture.h"

namespace transcoded::test {

void PrintTo(const Sample& sample, std::ostream* stream) { *stream << sample.name; }

namespace {

// Older cards have a codec, but not at every depth or in 4:4:4.
bool LacksFormat(const nvidia::EngineCapabilities& nvdec, const std::string& codec,
                 const AVCodecParameters& video) {
  const AVPixFmtDescriptor* format = av_pix_fmt_desc_get(static_cast<AVPixelFormat>(video.format));
  if (format == nullptr) return false;
  const int chroma = format->log2_chroma_w == 0 ? 444 : format->log2_chroma_h == 0 ? 422 : 420;
  return nvdec.Find(codec, format->comp[0].depth, chroma, {video.width, video.height}) == nullptr;
}

class Differential : public NvdecTest, public testing::WithParamInterface<Sample> {};

INSTANTIATE_TEST_SUITE_P(Nvdec, Differential, testing::ValuesIn(AllSamples()),
                         [](const auto& test) {
                           return absl::StrReplaceAll(test.param.name, {{".", "_"}});
                         });

TEST_P(Differential, GivesTheFramesOfLibavcodec) {
  const Sample& sample = GetParam();
  const std::string codec = sample.name.substr(0, sample.name.find('_'));
  if (std::ranges::count(gpu().nvdec().formats, codec, &nvidia::CodecSupport::codec) == 0) {
    END_TEST_WITHOUT_GPU("this GPU does not decode " + codec);
  }
  const char* kept = std::getenv("TRANSCODED_TEST_KEEP");
  const std::filesystem::path path = (kept != nullptr ? kept : ScratchFolder()) / sample.name;
  self_test::TestStream stream;
  try {
    stream = sample.make(NeedsGlobalHeader(path));
  } catch (const MissingEncoder& missing) {
    GTEST_SKIP() << missing.what();
  }
  if (LacksFormat(gpu().nvdec(), codec, *stream.parameters)) {
    END_TEST_WITHOUT_GPU("this GPU does not decode " + codec + " at this depth and chroma format");
  }
  WriteClip(path, stream);
  for (const Decoding decoding : {Decoding::kWhole, Decoding::kLowLatency, Decoding::kSplit}) {
    if (decoding == Decoding::kSplit && !sample.splits) continue;
    const DecoderComparison result = Must(CompareDecoders(gpu_queue(), path, decoding));
    SCOPED_TRACE(testing::Message()
                 << "decoding " << static_cast<int>(decoding) << ": " << result.Summary());
    EXPECT_EQ(result.Discrepancies(), "");
    // Software would have put right whatever NVDEC got wrong.
    EXPECT_EQ(result.decoder, sample.decoder);
    EXPECT_FALSE(result.damaged);
    EXPECT_GE(result.frames, 6);
    EXPECT_EQ(result.parts > 1, decoding == Decoding::kSplit);
  }
}

TEST_F(NvdecTest, GivesTheFramesOfLibavcodecForEveryFileOfAFolder) {
  const char* folder = std::getenv("TRANSCODED_TEST_MEDIA");
  if (folder == nullptr) GTEST_SKIP() << "TRANSCODED_TEST_MEDIA names no folder of videos";
  std::vector<std::filesystem::path> paths(std::filesystem::directory_iterator(folder), {});
  std::erase_if(paths, [](const auto& path) { return !std::filesystem::is_regular_file(path); });
  std::ranges::sort(paths);
  int compared = 0;
  for (const std::filesystem::path& path : paths) {
    SCOPED_TRACE(path.filename());
    for (const Decoding decoding : {Decoding::kWhole, Decoding::kSplit}) {
      const absl::StatusOr<DecoderComparison> result = CompareDecoders(gpu_queue(), path, decoding);
      std::printf("%-36s %s\n", path.filename().c_str(),
                  (result.ok() ? result->Summary()
                               : "not compared: " + std::string(result.status().message()))
                      .c_str());
      if (!result.ok()) {
        EXPECT_TRUE(absl::IsInvalidArgument(result.status()) || Is(result.status(), kCannotSplit));
        break;
      }
      // No standard says what a damaged picture looks like.
      if (result->damaged || !result->software_reason.empty()) break;
      EXPECT_EQ(result->Discrepancies(), "");
      ++compared;
    }
  }
  EXPECT_GT(compared, 0);
}

}  // namespace
}  // namespace transcoded::test

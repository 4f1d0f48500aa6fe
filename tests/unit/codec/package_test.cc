// Segments depend on the finer points of libavformat's muxers, which differ between its versions.

#include <fcntl.h>
#include <gmock/gmock.h>

#include "base/unique_fd.h"
#include "codec/media/demuxer.h"
#include "codec/pipeline/transcode.h"
#include "tests/unit/codec/clips.h"
#include "tests/unit/codec/must.h"
#include "tests/unit/server/temp_dir.h"

namespace transcoded::test {
namespace {

using std::chrono::seconds;

struct Kind {
  plan::VideoCodec codec;
  bool ts;
  const char* declared;
};

class Segments : public testing::TestWithParam<Kind> {};

TEST_P(Segments, EachPlaysByItselfFromItsOwnTime) {
  const auto [codec, ts, declared] = GetParam();
  const TempDir directory;
  pipeline::SetUpCodecLibraries();
  WriteClip(directory / "in.mp4", {{.size = {96, 64}, .frames = 75}});
  const UniqueFd folder(open((directory / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  media::ProgressTracker tracker;
  const std::unique_ptr<media::Folder> files = media::FolderOfDescriptor(folder.get(), tracker);
  const auto destination = Must(media::DestinationOfDescriptor(folder.get(), tracker));
  const plan::Request request{.output_name = "a.m3u8",
                              .renditions = {{.codec = codec, .preset = plan::Preset::kFast}},
                              .packaging = {.segment_duration = seconds(1), .ts_segments = ts}};
  Must(pipeline::ExecuteTask(*Must(files->Open("in.mp4")), {{destination.get()}}, {{request}}, {},
                             tracker));
  EXPECT_THAT(directory.Read("a.m3u8"), testing::HasSubstr(declared));

  for (int number = 1; number <= 3; ++number) {
    const std::string name = "a-v1-0000" + std::to_string(number) + (ts ? ".ts" : ".m4s");
    directory.Write("alone", directory.Read("a-v1-init.mp4") + directory.Read(name));
    const std::unique_ptr<media::ByteSource> alone = Must(files->Open("alone"));
    const auto demuxer = Must(media::Demuxer::Open(*alone, {}, media::Demuxer::Probing::kThorough));
    const media::PacketPtr first = Must(demuxer->Read());
    ASSERT_NE(first, nullptr);
    EXPECT_TRUE(media::IsKeyframe(*first));
    EXPECT_EQ(ToMicros(first->pts, demuxer->stream(0).time_base), seconds(number - 1 + 10 * ts));
    int frames = 1;
    while (Must(demuxer->Read())) ++frames;
    EXPECT_EQ(frames, 25);
  }
}

INSTANTIATE_TEST_SUITE_P(, Segments,
                         testing::Values(Kind{plan::VideoCodec::kH264, false, "\"avc1.6400"},
                                         Kind{plan::VideoCodec::kH264, true, "\"avc1.6400"},
                                         Kind{plan::VideoCodec::kHevc, false, "\"hvc1.1.6.L"},
                                         Kind{plan::VideoCodec::kHevc, true, "\"hvc1.1.6.L"},
                                         Kind{plan::VideoCodec::kAv1, false, "\"av01.0.00M.08\""}));

}  // namespace
}  // namespace transcoded::test

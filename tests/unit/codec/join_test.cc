// Joining parts whose encoders wrote different parameter sets, as two kinds of card may.

#include <fcntl.h>
#include <gtest/gtest.h>

#include "base/unique_fd.h"
#include "codec/media/demuxer.h"
#include "codec/pipeline/transcode.h"
#include "tests/unit/codec/clips.h"
#include "tests/unit/codec/must.h"
#include "tests/unit/server/temp_dir.h"

namespace transcoded::test {
namespace {

using std::chrono::seconds;

class Join : public testing::TestWithParam<plan::VideoCodec> {
 protected:
  pipeline::Report Run(const std::string& input, const plan::Request& request,
                       const pipeline::TaskScope& scope) {
    const UniqueFd file(openat(folder_.get(), input.c_str(), O_RDONLY | O_CLOEXEC));
    media::ProgressTracker tracker;
    const auto destination = Must(media::DestinationOfDescriptor(folder_.get(), tracker));
    return Must(pipeline::ExecuteTask(*Must(media::SourceOfDescriptor(file.get(), tracker)),
                                      {{destination.get()}}, {{request}}, {}, tracker, scope))
        .front();
  }

  static plan::Request To(const std::string& name, plan::Preset preset) {
    return {.output_name = name, .renditions = {{.codec = GetParam(), .preset = preset}}};
  }

  TempDir directory_;
  UniqueFd folder_{open((directory_ / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
};

TEST_P(Join, EachPartBringsItsOwnParameterSets) {
  pipeline::SetUpCodecLibraries();
  WriteClip(directory_ / "in.mp4", {{.options = "g=10", .size = {96, 64}, .frames = 50}});
  Run("in.mp4", To("out.mp4", plan::Preset::kFastest),
      pipeline::VideoPart{"first", {}, seconds(1)});
  Run("in.mp4", To("out.mp4", plan::Preset::kBalanced),
      pipeline::VideoPart{"second", seconds(1), {}});
  media::ProgressTracker tracker;
  const std::unique_ptr<media::Folder> parts = media::FolderOfDescriptor(folder_.get(), tracker);
  Run("in.mp4", To("out.mp4", plan::Preset::kFastest),
      pipeline::JoinOfParts{parts.get(), {"first", "second"}});

  const std::unique_ptr<media::ByteSource> joined = Must(parts->Open("out.mp4"));
  const auto demuxer = Must(media::Demuxer::Open(*joined, {}, media::Demuxer::Probing::kQuick));
  EXPECT_EQ(demuxer->stream(0).codecpar->codec_tag, GetParam() == plan::VideoCodec::kH264
                                                        ? MKTAG('a', 'v', 'c', '3')
                                                        : MKTAG('h', 'e', 'v', '1'));
  // With the first part's parameter sets, the second part's pictures would be damaged.
  const pipeline::Report decoded =
      Run("out.mp4", To("again.mkv", plan::Preset::kFastest), pipeline::WholeJob{});
  EXPECT_EQ(decoded.frames, 50);
  EXPECT_EQ(decoded.notes.lines(), std::vector<std::string>());
}

INSTANTIATE_TEST_SUITE_P(, Join, testing::Values(plan::VideoCodec::kH264, plan::VideoCodec::kHevc));

}  // namespace
}  // namespace transcoded::test

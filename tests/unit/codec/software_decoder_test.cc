#include <gtest/gtest.h>

#include "codec/software/software_stages.h"
#include "tests/unit/codec/clips.h"
#include "tests/unit/codec/must.h"

namespace transcoded::test {
namespace {

// Their times. The packet at `cut` loses its second half.
std::vector<int64_t> DamagedFrames(const TestStream& video, size_t cut, int threads) {
  AVStream stream{};
  stream.codecpar = video.parameters.get();
  stream.time_base = TestStream::kTimeBase;
  const auto decoder = Must(OpenSoftwareDecoder(stream, {}, threads, false));
  std::vector<int64_t> damaged;
  const FrameSink note = [&](Frame frame) {
    if (frame.info().damaged) damaged.push_back(frame.info().pts);
    return absl::OkStatus();
  };
  for (size_t i = 0; i < video.packets.size(); ++i) {
    const Bytes whole = BytesOf(*video.packets[i]);
    const Bytes kept = i == cut ? whole.first(whole.size() / 2) : whole;
    Must(decoder->Decode(Must(WithBytes(*video.packets[i], kept)).get(), note));
  }
  Must(decoder->Decode(nullptr, note));
  return damaged;
}

TEST(SoftwareDecoding, FindsTheSameDamageWithAnyNumberOfThreads) {
  for (const Scene& scene :
       {Scene{.options = "bf=3 qp=10"}, Scene{.encoder = "mpeg4", .options = "bf=2"}}) {
    const TestStream video = EncodeScenes({scene}, /*global_header=*/true);
    size_t found = 0;
    for (size_t cut = 0; cut <= video.packets.size(); ++cut) {
      const std::vector<int64_t> alone = DamagedFrames(video, cut, 1);
      found += alone.size();
      for (const int threads : {2, 3, 8}) {
        EXPECT_EQ(DamagedFrames(video, cut, threads), alone)
            << scene.encoder << ", packet " << cut << ", " << threads << " threads";
      }
    }
    EXPECT_GT(found, video.packets.size() / 2) << scene.encoder;
  }
}

}  // namespace
}  // namespace transcoded::test

#include <gtest/gtest.h>

#include "codec/software/software_stages.h"
#include "tests/unit/codec/clips.h"
#include "tests/unit/codec/must.h"

namespace transcoded::test {
namespace {

// Their times. The packet at `cut` loses its second half.
std::vector<int64_t> DamagedFrames(const self_test::TestStream& video, size_t cut, int threads) {
  AVStream stream{};
  stream.codecpar = video.parameters.get();
  stream.time_base = self_test::TestStream::kTimeBase;
  const auto decoder = Must(software::OpenSoftwareDecoder(stream, {}, threads, false));
  std::vector<int64_t> damaged;
  const stage::FrameSink note = [&](stage::Frame frame) {
    if (frame.info().damaged) damaged.push_back(frame.info().pts);
    return absl::OkStatus();
  };
  for (size_t i = 0; i < video.packets.size(); ++i) {
    const media::Bytes whole = media::BytesOf(*video.packets[i]);
    const media::Bytes kept = i == cut ? whole.first(whole.size() / 2) : whole;
    Must(decoder->Decode(Must(media::WithBytes(*video.packets[i], kept)).get(), note));
  }
  Must(decoder->Decode(nullptr, note));
  return damaged;
}

void ExpectTheSameDamageWithThreads(const self_test::TestStream& video) {
  size_t found = 0;
  for (size_t cut = 0; cut <= video.packets.size(); ++cut) {
    const std::vector<int64_t> alone = DamagedFrames(video, cut, 1);
    found += alone.size();
    for (const int threads : {2, 3, 8}) {
      EXPECT_EQ(DamagedFrames(video, cut, threads), alone)
          << "packet " << cut << ", " << threads << " threads";
    }
  }
  EXPECT_GT(found, video.packets.size() / 2);
}

self_test::TestStream ReorderedH264() {
  return EncodeScenes({{.options = "bf=3 qp=10"}}, /*global_header=*/true);
}

TEST(ThreadedDecoding, FindsDamageInH264) { ExpectTheSameDamageWithThreads(ReorderedH264()); }

TEST(ThreadedDecoding, FindsDamageInMpeg4) {
  ExpectTheSameDamageWithThreads(
      EncodeScenes({{.encoder = "mpeg4", .options = "bf=2"}}, /*global_header=*/true));
}

TEST(ThreadedDecoding, FindsDamageUnderFilmGrain) {
  // An SEI message that asks for grain in luma.
  const std::vector<uint8_t> grain{0,    0,    0,    1,    6,    19,   7,   0x01,
                                   0x20, 0x00, 0x01, 0xFF, 0x0A, 0xA8, 0x80};
  self_test::TestStream video = ReorderedH264();
  for (media::PacketPtr& packet : video.packets) {
    std::vector<uint8_t> bytes = grain;
    bytes.insert(bytes.end(), packet->data, packet->data + packet->size);
    packet = Must(media::WithBytes(*packet, bytes));
  }
  ExpectTheSameDamageWithThreads(video);
}

}  // namespace
}  // namespace transcoded::test

// libavcodec orders its frame threads with atomics that TSan cannot see.
extern "C" const char* __tsan_default_suppressions() {
  return "called_from_lib:libavcodec.so\ncalled_from_lib:libavutil.so";
}

#include <gtest/gtest.h>

#include "server/channel/links.h"
#include "server/channel/rtsp/rtp_timeline.h"

namespace transcoded::channel {
namespace {

using std::chrono::milliseconds;

constexpr Micros kFrameTime = milliseconds(40);

RtpTimeline VideoAndAudio() {
  RtpTimeline timeline;
  timeline.AddTrack({1, 90'000});
  timeline.AddTrack({1, 8000});
  return timeline;
}

// Its wall clock is in quarters of a second.
std::vector<uint8_t> SenderReport(int quarters, uint16_t timestamp) {
  std::vector<uint8_t> report(20);
  report[1] = 200;
  report[11] = quarters / 4;
  report[12] = quarters % 4 * 64;
  report[18] = timestamp >> 8;
  report[19] = timestamp & 0xFF;
  return report;
}

TEST(RtpTimeline, KeepsAudioWithADriftingClockInStepPastTheWrap) {
  for (const double speed : {0.999, 1.001}) {
    RtpTimeline timeline = VideoAndAudio();
    int64_t last = -1;
    for (int64_t frame = 0; frame < 25 * 3600; ++frame) {
      const Micros now = frame * kFrameTime;
      ASSERT_EQ(timeline.Place(0, static_cast<uint32_t>(3600 * (frame - 1000)), now), 3600 * frame);
      const auto audio = timeline.Place(1, static_cast<uint32_t>(320 * speed * frame), now);
      if (frame == 25) timeline.Align();
      if (!audio) continue;
      ASSERT_GT(*audio, std::exchange(last, *audio));
      ASSERT_NEAR(*audio / 8000.0, ToSeconds(now), 0.2);
    }
    EXPECT_NEAR(last / 8000.0, 3600, 0.4);
  }
}

TEST(RtpTimeline, BelievesOnlyReportsThatAreCredible) {
  for (const auto& [quarters, shift] : {std::pair{1, 2000}, {40, 0}}) {
    RtpTimeline timeline = VideoAndAudio();
    for (int frame = 0; frame < 25; ++frame) {
      timeline.Place(0, 500 + 3600 * frame, frame * kFrameTime);
      timeline.Place(1, 900 + 320 * frame, frame * kFrameTime);
    }
    timeline.NoteReport(0, SenderReport(0, 500));
    timeline.NoteReport(1, SenderReport(quarters, 900));
    EXPECT_EQ(timeline.Align(), (std::vector<int64_t>{0, shift}));
  }
}

TEST(FollowLink, ResolvesAsABrowserDoesAndNeverLeavesTls) {
  remote::AllowList hosts;
  ASSERT_TRUE(hosts.Add("*.test").ok());
  const UrlParts base = *UrlParts::Parse("https://u:p@a.test/x/y/list.m3u8?token");
  const auto follow = [&](const char* link) {
    const absl::StatusOr<UrlParts> url = FollowLink(base, link, hosts);
    return url.ok() ? absl::StrCat(url->user_info, " ", url->Origin(), url->path, " ", url->query)
                    : ReasonOf(url.status());
  };
  EXPECT_EQ(follow("1.ts"), "u:p https://a.test/x/y/1.ts ");
  EXPECT_EQ(follow("../.././../1.ts?to=http://b/.."), "u:p https://a.test/1.ts to=http://b/..");
  EXPECT_EQ(follow("?n=2"), "u:p https://a.test/x/y/list.m3u8 n=2");
  EXPECT_EQ(follow("@b.example/1.ts"), "u:p https://a.test/x/y/@b.example/1.ts ");
  EXPECT_EQ(follow("HTTPS://A.test:443/1.ts"), "u:p https://a.test:443/1.ts ");
  EXPECT_EQ(follow("https://a.test:444/1.ts"), " https://a.test:444/1.ts ");
  EXPECT_EQ(follow("//b.test/1.ts"), " https://b.test/1.ts ");
  for (const char* link : {"http://a.test/1.ts", "https://a.test@b.example/", "https:///1.ts"}) {
    EXPECT_EQ(follow(link), "HOST_NOT_ALLOWED") << link;
  }
}

}  // namespace
}  // namespace transcoded::channel

#include <gtest/gtest.h>

#include <random>

#include "absl/strings/escaping.h"
#include "base/recording_name.h"
#include "codec/channel/cue_schedule.h"
#include "codec/channel/drift_watch.h"
#include "codec/channel/frame_aligner.h"
#include "codec/channel/wall_clock.h"
#include "codec/plan/channel_layout.h"
#include "tests/unit/codec/must.h"

namespace transcoded {
namespace {

using media::SpliceCue;
using std::chrono::seconds;

plan::Request LiveOutput(const std::string& name, int height) {
  return {.output_name = name, .renditions = {{.size = {0, height}}}, .live = true};
}

TEST(ChannelLayout, OutputsShareAnEncodeOnlyWhereTheirPicturesAndSettingsAgree) {
  const plan::VideoInfo video{.codec = "h264", .shape = {{1280, 720}}, .frame_rate = {30000, 1001}};
  std::vector<plan::Request> requests = {LiveOutput("a.ts", 360),  LiveOutput("b.m3u8", 360),
                                         LiveOutput("c.mp4", 180), LiveOutput("d.mp4", 360),
                                         LiveOutput("e.mp4", 360), LiveOutput("f.mp4", 360)};
  requests[3].frame_rate = 15;
  requests[4].renditions[0].quality = 30;
  requests[5].rotate = 180;
  const plan::ChannelLayout layout = test::Must(plan::PlanChannelVideo(video, requests, {}));

  std::vector<int> encodes;
  encodes.reserve(layout.outputs.size());
  for (const auto& output : layout.outputs) encodes.push_back(output.encodes.at(0));
  EXPECT_EQ(encodes, (std::vector{0, 0, 1, 2, 3, 4}));
  EXPECT_EQ(layout.branches, (std::vector{0, 3}));
  const plan::RenditionPlan& shared = layout.RenditionOf(0);
  EXPECT_EQ(shared.keyframe_interval, Micros(2'002'000));
  EXPECT_TRUE(shared.encoder.global_header);
  EXPECT_EQ(shared.encoder.spare_delay_frames, 0);
}

TEST(RecordingName, ItKnowsItsOwnFilesAndNoOthers) {
  const RecordingName name = test::Must(RecordingName::Parse("cam.1 (é) 100%%_%F_%T%z.mp4"));
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): it must repeat.
  for (int copy = 1; copy < 50; ++copy) {
    const std::string made = name.For(absl::FromUnixSeconds(1'700'000'000 + random() / 4),
                                      absl::FixedTimeZone(-19800), copy);
    EXPECT_TRUE(name.Matches(made)) << made;
    EXPECT_FALSE(name.Matches("x" + made));
    EXPECT_FALSE(name.Matches(made + ".bak"));
    EXPECT_FALSE(name.Matches("camX1" + made.substr(5)));
  }
  for (const char* bad : {"a%04d.mp4", "a%D.mp4", "a%", "a%.mp4", "a.%H"})
    EXPECT_FALSE(RecordingName::Parse(bad).ok()) << bad;
}

// The first sample message of SCTE 35: a time_signal that begins a placement opportunity.
std::string TimeSignal() {
  std::string bytes;
  EXPECT_TRUE(absl::Base64Unescape(
      "/DA0AAAAAAAA///wBQb+cr0AUAAeAhxDVUVJSAAAjn/PAAGlmbAICAAAAAAsoKGKNAIAmsnRfg==", &bytes));
  return bytes;
}

TEST(Scte35, ATimeSignalIsReadFromItsSegmentationDescriptor) {
  const media::SpliceMessage message =
      media::ReadSpliceMessage(media::BytesOf(TimeSignal())).value();
  EXPECT_EQ(message.pts, 0x72BD0050);
  EXPECT_EQ(message.cue.kind, SpliceCue::Kind::kOut);
  EXPECT_EQ(message.cue.event_id, 0x4800008EU);
  EXPECT_EQ(message.cue.duration, seconds(307));
  for (size_t size = 0; size < TimeSignal().size(); ++size)
    EXPECT_FALSE(media::ReadSpliceMessage(media::BytesOf(TimeSignal().substr(0, size))));
}

media::SpliceMessage BreakAt(int64_t pts, uint32_t event) {
  return {{.kind = SpliceCue::Kind::kOut, .event_id = event, .section = {1}}, pts};
}

TEST(CueSchedule, ACueIsFoundBeyondTheWrapOfTheClock) {
  channel::CueSchedule cues;
  const Micros wrap = ToMicros(int64_t{1} << 33, {1, 90000});
  cues.Add(BreakAt(90000, 1), seconds(100), seconds(102) - wrap);
  EXPECT_TRUE(cues.TakeUntil(seconds(102)).empty());
  EXPECT_EQ(cues.TakeUntil(seconds(103)).size(), 1U);
}

TEST(CueSchedule, RepeatsAndWithdrawnCuesAreLeftOut) {
  channel::CueSchedule cues;
  for (const uint32_t event : {1, 2, 2}) cues.Add(BreakAt(900000, event), seconds(1), Micros(0));
  cues.Add({.cue = {.event_id = 1}, .cancels = true}, seconds(2), Micros(0));
  const std::vector<SpliceCue> due = cues.TakeUntil(seconds(10));
  ASSERT_EQ(due.size(), 1U);
  EXPECT_EQ(due[0].event_id, 2U);
  cues.Add(BreakAt(900000, 2), seconds(11), Micros(0));
  EXPECT_TRUE(cues.TakeUntil(seconds(20)).empty());
}

TEST(CueSchedule, ABreakWhoseEndWasMissedDoesNotHideTheNext) {
  channel::CueSchedule cues;
  for (const int start : {10, 20, 40}) {
    media::SpliceMessage message = BreakAt(int64_t{90000} * start, start);
    message.cue.duration = seconds(30);
    cues.Add(message, Micros(0), Micros(0));
  }
  std::vector<SpliceCue::Kind> kinds;
  for (const SpliceCue& cue : cues.TakeUntil(seconds(99))) kinds.push_back(cue.kind);
  EXPECT_EQ(kinds, (std::vector{SpliceCue::Kind::kOut, SpliceCue::Kind::kOther,
                                SpliceCue::Kind::kIn, SpliceCue::Kind::kOut}));
}

TEST(DriftWatch, DatesStayNearTheWallClockForAMonth) {
  using Verdict = channel::DriftWatch::Verdict;
  for (const double drift : {-100e-6, 0.0, 100e-6}) {
    channel::DriftWatch watch(absl::UnixEpoch(), Micros(0));
    absl::Time listed_until = absl::UnixEpoch();
    int skipped = 0;
    for (seconds time(0); time < std::chrono::days(30); time += seconds(2)) {
      const absl::Time zero = absl::UnixEpoch() + drift * absl::FromChrono(time);
      const absl::Time now = zero + absl::FromChrono(time);
      const Verdict verdict = watch.AtKeyframe(time, zero);
      skipped += verdict == Verdict::kSkip ? 2 : 0;
      if (verdict == Verdict::kSkip) continue;
      if (verdict == Verdict::kResume) {
        watch.Told(zero);
        listed_until = std::max(listed_until, now);
      }
      ASSERT_LT(absl::AbsDuration(listed_until - now), absl::Seconds(3.1));
      listed_until += absl::Seconds(2);
    }
    EXPECT_NEAR(skipped, drift < 0 ? 300 : 0, drift < 0 ? 50 : 0);
  }
}

TEST(FrameAligner, AFrameWaitsForEveryEncodeAndForItsBFrames) {
  channel::FrameAligner aligner({0, 3}, {1, 25});
  const auto add = [&](int encode, int64_t pts, bool awaits_b_frame = false) {
    media::PacketPtr packet = media::NewPacket();
    packet->pts = pts;
    aligner.Add({encode, std::move(packet), awaits_b_frame});
  };
  add(0, 1);
  add(0, 2);
  add(3, 2, /*awaits_b_frame=*/true);
  EXPECT_FALSE(aligner.Take(/*all=*/false));
  add(3, 1);
  EXPECT_EQ(aligner.Take(/*all=*/false).value().count, 2);
  EXPECT_EQ(aligner.taken_until(), 2);
}

TEST(WallClock, ItFollowsADriftButNotADelay) {
  channel::WallClock clock;
  clock.Restart(Micros(0), seconds(1000));
  clock.Note(seconds(1), seconds(1008));
  clock.Note(seconds(20), seconds(1025));
  EXPECT_EQ(clock.zero(), seconds(1000));
  clock.Note(seconds(25), seconds(1027));
  clock.Note(seconds(40), seconds(1043));
  EXPECT_EQ(clock.zero(), seconds(1002));
}

}  // namespace
}  // namespace transcoded

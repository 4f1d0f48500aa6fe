// The live packager, given made-up timelines, and a folder that checks every write.

#include <gmock/gmock.h>

#include <cmath>
#include <map>
#include <random>
#include <regex>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/package_files.h"
#include "codec/package/live_packager.h"
#include "codec/package/silence.h"
#include "tests/unit/codec/clips.h"
#include "tests/unit/codec/must.h"

namespace transcoded::test {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kVideoList = "tv-v1-list.m3u8";
constexpr const char* kAudioList = "tv-audio1-list.m3u8";
constexpr milliseconds kFrame(40);

std::vector<std::string> Matches(const std::string& text, const char* pattern) {
  const std::regex expression(pattern);
  std::vector<std::string> found;
  for (std::sregex_iterator match(text.begin(), text.end(), expression), end; match != end; ++match)
    found.push_back((*match)[1]);
  return found;
}

struct Playlist {
  struct Entry {
    std::string uri;
    double length = 0;
    int64_t discontinuity = 0;
    std::string date;
    bool operator==(const Entry&) const = default;
  };

  explicit Playlist(const std::string& text) {
    Entry next;
    int64_t sequence = 0;
    for (const std::string& line : std::vector<std::string>(absl::StrSplit(text, '\n'))) {
      const std::string value = line.substr(line.find(':') + 1);
      if (line.starts_with("#EXT-X-TARGETDURATION:")) target = std::stoi(value);
      if (line.starts_with("#EXT-X-MEDIA-SEQUENCE:")) sequence = std::stoll(value);
      if (line.starts_with("#EXT-X-DISCONTINUITY-SEQ")) next.discontinuity = std::stoll(value);
      if (line == "#EXT-X-DISCONTINUITY") ++next.discontinuity;
      if (line.starts_with("#EXT-X-PROGRAM-DATE-TIME:")) next.date = value;
      if (line.starts_with("#EXTINF:")) next.length = std::stod(value);
      if (line == "#EXT-X-ENDLIST") ended = true;
      if (line.starts_with("#EXT-X-MAP:") || line.starts_with("#EXT-X-PART:")) {
        files.push_back(std::vector<std::string>(absl::StrSplit(line, '"')).at(1));
      }
      if (line.empty() || line.starts_with('#')) continue;
      files.push_back(next.uri = line);
      segments[sequence++] = next;
      lengths.push_back(next.length);
      length += next.length;
    }
  }

  int target = 0;
  bool ended = false;
  std::map<int64_t, Entry> segments;
  std::vector<double> lengths;
  double length = 0;
  std::vector<std::string> files;
};

class TextSource final : public media::ByteSource {
 public:
  explicit TextSource(std::string text) : text_(std::move(text)) {}
  std::optional<int64_t> size() const override { return text_.size(); }
  absl::StatusOr<size_t> Read(int64_t offset, std::span<uint8_t> buffer) override {
    return text_.copy(reinterpret_cast<char*>(buffer.data()), buffer.size(), offset);
  }

 private:
  std::string text_;
};

class CheckedFolder final : public media::Destination, public media::Folder {
 public:
  absl::StatusOr<std::unique_ptr<media::ByteSink>> Create(const std::string&) override {
    return absl::UnimplementedError("only whole files");
  }

  absl::Status Replace(const std::string& name, media::Bytes bytes) override {
    const std::string text(bytes.begin(), bytes.end());
    if (!Survives()) {
      files["." + name + ".new"] = "half";
      return absl::DataLossError("killed");
    }
    files.erase("." + name + ".new");
    if (name.ends_with("-list.m3u8")) CheckPlaylist(name, text);
    if (CouldBeSegmentOf(name, "tv.m3u8")) {
      EXPECT_TRUE(used_.insert(name).second) << name << " is used again";
    }
    files[name] = text;
    return absl::OkStatus();
  }

  absl::Status Remove(const std::string& name) override {
    if (!Survives()) return absl::DataLossError("killed");
    files.erase(name);
    for (const auto& [list, playlist] : playlists_) {
      if (files.contains(list) && !playlist.ended) {
        EXPECT_THAT(playlist.files, Not(Contains(name)));
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<media::ByteSource>> Open(const std::string& name) override {
    return std::make_unique<TextSource>(files.at(name));
  }

  absl::StatusOr<std::vector<std::string>> List() override {
    std::vector<std::string> names;
    names.reserve(files.size());
    for (const auto& [name, text] : files) names.push_back(name);
    return names;
  }

  Playlist Read(const std::string& name) const { return Playlist(files.at(name)); }

  std::map<std::string, std::string> files;
  // What each playlist listed when it was last written without an end.
  std::map<std::string, std::vector<std::string>> last_open;
  // So many more writes and removals succeed.
  std::optional<int> life;
  bool tolerates_missing = false;

 private:
  bool Survives() { return !life || (*life)-- > 0; }

  void CheckPlaylist(const std::string& name, const std::string& text) {
    const Playlist now(text);
    for (const std::string& file : now.files)
      EXPECT_TRUE(tolerates_missing || files.contains(file)) << file;
    for (const double length : now.lengths) EXPECT_LE(std::lround(length), now.target) << text;
    const auto before = playlists_.find(name);
    if (before != playlists_.end() && !before->second.ended) {
      const Playlist& old = before->second;
      EXPECT_EQ(now.target, old.target);
      EXPECT_GE(now.segments.rbegin()->first, old.segments.rbegin()->first);
      for (const auto& [sequence, entry] : old.segments) {
        const auto same = now.segments.find(sequence);
        EXPECT_TRUE(same == now.segments.end() ? now.length > 3 * now.target - 0.001
                                               : same->second == entry)
            << text;
      }
    }
    playlists_.insert_or_assign(name, now);
    if (!now.ended) last_open[name] = now.files;
  }

  std::set<std::string> used_;
  std::map<std::string, Playlist> playlists_;
};

struct Settings {
  // The frames from one keyframe to the next, over and over.
  std::vector<int> gops{25};
  bool copied = false;
  bool reordered = false;
  // Zero for audio alone.
  int rungs = 1;
  bool low_latency = false;
  bool ts = false;
  seconds window{1000};
};

const self_test::TestStream& Frames(bool reordered) {
  const auto make = [](const char* options) {
    return EncodeScenes({{.options = options, .size = {32, 32}, .frames = 300}}, true);
  };
  static const self_test::TestStream plain = make("preset=ultrafast g=300 bf=0");
  static const self_test::TestStream with_b = make("preset=veryfast g=300 bf=2 sc_threshold=0");
  return reordered ? with_b : plain;
}

// One run of a channel with segments of a second, whose clock began at `zero`.
class ChannelRun {
 public:
  ChannelRun(CheckedFolder& folder, Settings settings, absl::Time zero, Micros start = {})
      : settings_(std::move(settings)), zero_(zero), now_(start) {
    av_log_set_level(AV_LOG_WARNING);
    package_ = {.prefix = "tv-",
                .playlist = "tv.m3u8",
                .manifest = settings_.ts ? "" : "tv.mpd",
                .ts_segments = settings_.ts,
                .segment_duration = seconds(1),
                .window = settings_.window};
    if (settings_.low_latency) package_.part_duration = milliseconds(320);
    const AVStream* source = avformat_new_stream(format_.get(), nullptr);
    if (settings_.rungs > 0) plan_.video.emplace();
    for (int rung = 1; rung <= std::max(settings_.rungs, 1); ++rung) {
      plan::VariantPlan& variant = plan_.variants.emplace_back();
      variant.label = "v" + std::to_string(rung);
      if (!settings_.copied) {
        variant.rendition.emplace().encoder.rate = {.max_bitrate = 500'000, .buffer_bits = 500'000};
      }
      std::vector<media::TrackHeader>& tracks = headers_.emplace_back();
      if (settings_.rungs > 0) {
        tracks.push_back({.parameters = Frames(settings_.reordered).parameters.get(),
                          .time_base = kVideoClock,
                          .source = source,
                          .frame_rate = {25, 1},
                          .encoder = settings_.copied ? media::kCopiedVideo : "libx264"});
      }
      tracks.push_back({audio_.get(), kAudioClock, source});
    }
    writer = package::MakeLivePackager(plan_, package_, folder, folder, Micros(0));
    writer->SetTimeOfDay(Micros(0), zero_);
    status = writer->Open(headers_);
  }

  // `gap` passes on the output's clock, and `outage` only on the wall's.
  void Resume(Micros gap, Micros outage = {}) {
    now_ += gap;
    zero_ += absl::FromChrono(outage);
    frame_ = 0;
    writer->SetTimeOfDay(Micros(0), zero_);
    status.Update(writer->Resume(headers_));
  }

  void Play(Micros length, bool video = true, bool audio = true) {
    for (const Micros end = now_ + length; now_ < end; now_ += kFrame) {
      if (video && settings_.rungs > 0) WriteFrame();
      if (!video && !settings_.copied) frame_ = 0;
      sample_ = std::max(sample_, ToTicks(now_ - audio_lag, kAudioClock));
      for (; audio && sample_ < ToTicks(now_ - audio_lag + kFrame, kAudioClock); sample_ += 1024) {
        media::PacketPtr packet = Must(media::PacketOf(media::BytesOf(std::string("sound"))));
        packet->pts = packet->dts = sample_;
        packet->duration = 1024;
        status.Update(writer->Write(0, settings_.rungs > 0 ? 1 : 0, std::move(packet)));
        ++sounds;
      }
    }
  }

  void Cue(media::SpliceCue::Kind kind, Micros ahead, std::optional<Micros> duration = {}) {
    cue_ = now_ + ahead;
    status.Update(writer->AddCue(
        {kind, 7, *cue_, duration, {0xFC, static_cast<uint8_t>(kind), ++cues_, 0xAB}}));
  }

  std::unique_ptr<media::OutputWriter> writer;
  absl::Status status;
  int sounds = 0;
  Micros audio_lag{0};
  bool captions = false;

 private:
  static constexpr AVRational kVideoClock{1, 12800};
  static constexpr AVRational kAudioClock{1, 48000};

  void WriteFrame() {
    const bool cued = cue_ && now_ >= *cue_;
    if (cued) cue_.reset();
    if (settings_.copied ? frame_ >= settings_.gops[gop_ % settings_.gops.size()]
                         : cued || now_ % seconds(1) < kFrame) {
      frame_ = 0;
      ++gop_;
    }
    const AVPacket& made = *Frames(settings_.reordered).packets[frame_];
    for (int rung = 0; rung < settings_.rungs; ++rung) {
      media::PacketPtr packet = media::ClonePacket(made);
      if (captions) {
        // An SEI message with one pair of CEA-608 bytes.
        std::vector<uint8_t> bytes{0,   0,   0,   1, 6,    4,    14,   0xB5, 0,    0x31, 'G',
                                   'A', '9', '4', 3, 0x41, 0xFF, 0xFC, 0x80, 0x80, 0xFF, 0x80};
        bytes.insert(bytes.end(), made.data, made.data + made.size);
        packet = Must(media::WithBytes(made, bytes));
      }
      packet->pts = ToTicks(now_ + (made.pts - frame_) * kFrame, kVideoClock);
      packet->dts = ToTicks(now_ + (made.dts - frame_) * kFrame, kVideoClock);
      packet->duration = ToTicks(kFrame, kVideoClock);
      status.Update(writer->Write(rung, 0, std::move(packet)));
    }
    ++frame_;
  }

  Settings settings_;
  plan::Plan plan_;
  plan::PackagePlan package_;
  media::MuxerContextPtr format_{avformat_alloc_context()};
  media::ParametersPtr audio_ = StereoAac();
  media::VariantHeaders headers_;
  absl::Time zero_;
  Micros now_;
  int frame_ = 0;
  size_t gop_ = 0;
  int64_t sample_ = 0;
  std::optional<Micros> cue_;
  uint8_t cues_ = 0;
};

// 2100-01-01T00:00:00Z, so that nothing has expired.
absl::Time Epoch(int later = 0) { return absl::FromUnixSeconds(4'102'444'800 + int64_t{later}); }

std::vector<std::string> PeriodStarts(const CheckedFolder& folder) {
  return Matches(folder.files.at("tv.mpd"), R"(<Period id="\d+" start="PT([\d.]+)S)");
}

int SoundsIn(const CheckedFolder& folder) {
  int count = 0;
  for (const auto& [sequence, entry] : folder.Read(kAudioList).segments)
    count += static_cast<int>(Matches(folder.files.at(entry.uri), "(sound)").size());
  return count;
}

TEST(LivePackage, DatesAndPeriodsFollowTheWallClock) {
  for (const int rungs : {2, 0}) {
    CheckedFolder folder;
    ChannelRun run(folder, {.rungs = rungs}, Epoch());
    run.Play(milliseconds(2400));
    run.Resume(milliseconds(17'600));
    run.Play(seconds(2));
    run.Resume(Micros(0), seconds(18));
    run.Play(milliseconds(2200));
    Must(run.status);
    const auto starts = PeriodStarts(folder);
    ASSERT_EQ(starts.size(), 3);
    EXPECT_NEAR(std::stod(starts[1]), 20, 0.03);
    EXPECT_NEAR(std::stod(starts[2]), 40, 0.03);
    const Playlist audio = folder.Read(kAudioList);
    EXPECT_NEAR(audio.segments.at(3).length, 0.4, 0.03);
    EXPECT_THAT(audio.segments.at(4).date, HasSubstr("2100-01-01T00:00:20.0"));
    EXPECT_THAT(audio.segments.at(6).date, HasSubstr("2100-01-01T00:00:40.0"));
    Must(run.writer->Finish());
    EXPECT_NEAR(std::stod(PeriodStarts(folder).at(2)), 4.4, 0.05);
    EXPECT_EQ(SoundsIn(folder), run.sounds);
  }
}

int FramesIn(const CheckedFolder& folder, const std::string& playlist) {
  int count = 0;
  for (const auto& [sequence, entry] : folder.Read(playlist).segments) {
    const std::string& bytes = folder.files.at(entry.uri);
    // The last byte of each run's sample count.
    for (size_t at = 0; (at = bytes.find("trun", at + 1)) != std::string::npos;)
      count += static_cast<uint8_t>(bytes.at(at + 11));
  }
  return count;
}

// As a channel does when its source's clock is slow, or fast, for which it leaves GOPs out.
TEST(LivePackage, LosesAndAddsNothingWhenTheSameEncoderResumes) {
  for (const Settings& settings : {Settings{.rungs = 2},
                                   {.reordered = true, .rungs = 2},
                                   {.copied = true},
                                   {.rungs = 2, .low_latency = true}}) {
    for (const int skipped : {0, 1, 3}) {
      SCOPED_TRACE(skipped);
      CheckedFolder folder;
      ChannelRun run(folder, settings, Epoch());
      run.Play(seconds(3));
      run.Resume(seconds(skipped), skipped > 0 ? -seconds(skipped) : seconds(1));
      run.Play(seconds(3));
      Must(run.writer->Finish());
      EXPECT_THAT(folder.Read(kVideoList).segments.at(4).date,
                  HasSubstr(skipped > 0 ? "00:00:03.0" : "00:00:04.0"));
      for (const char* name : {kVideoList, kAudioList}) {
        EXPECT_NEAR(folder.Read(name).length, 6, 0.1);
        EXPECT_EQ(folder.Read(name).segments.at(4).discontinuity, 1);
      }
      EXPECT_EQ(FramesIn(folder, absl::StrCat("tv-v", settings.rungs, "-list.m3u8")), 150);
      EXPECT_EQ(SoundsIn(folder), run.sounds);
      // A last part that is too short is filled up.
      EXPECT_NEAR(FramesIn(folder, kAudioList), run.sounds, settings.low_latency ? 3 : 1);
    }
  }
}

TEST(LivePackage, AFinishedManifestBeginsAtZero) {
  CheckedFolder folder;
  ChannelRun run(folder, {.window = seconds(3)}, Epoch(), seconds(90'000));
  run.Play(seconds(20));
  Must(run.writer->Finish());
  EXPECT_THAT(PeriodStarts(folder), ElementsAre("0.000"));
  EXPECT_THAT(folder.files.at("tv.mpd"),
              HasSubstr(absl::StrFormat("mediaPresentationDuration=\"PT%.3fS\"",
                                        folder.Read(kVideoList).length)));
  EXPECT_LT(folder.files.size(), 30);
}

TEST(LivePackage, KeepsMovingWhileATrackPauses) {
  for (const Settings& settings :
       {Settings{}, {.reordered = true}, {.copied = true}, {.low_latency = true}, {.ts = true}}) {
    for (const bool video : {true, false}) {
      CheckedFolder folder;
      ChannelRun run(folder, settings, Epoch());
      run.Play(milliseconds(2400));
      run.Play(seconds(15), video, !video);
      for (const char* name : {kVideoList, kAudioList}) EXPECT_GT(folder.Read(name).length, 13);
      run.Play(seconds(3));
      Must(run.writer->Finish());
      for (const char* name : {kVideoList, kAudioList}) {
        EXPECT_EQ(folder.Read(name).target, 1);
        EXPECT_NEAR(folder.Read(name).length, 20.4, 0.1);
        EXPECT_EQ(folder.Read(name).segments.rbegin()->second.discontinuity, 0);
      }
      if (!settings.ts) {
        EXPECT_EQ(SoundsIn(folder), run.sounds);
      }
    }
  }
}

TEST(LivePackage, LearnsToWaitForAudioThatIsOnlyLate) {
  CheckedFolder folder;
  ChannelRun run(folder, {}, Epoch());
  run.Play(seconds(2));
  run.audio_lag = seconds(4);
  run.Play(seconds(30));
  Must(run.writer->Finish());
  EXPECT_GT(SoundsIn(folder), run.sounds - 3 * 48000 / 1024);
}

TEST(LivePackage, VideoMayGoOnFromATimeThatHasBeenFilled) {
  for (const Settings& settings :
       {Settings{.reordered = true}, {.reordered = true, .low_latency = true}}) {
    CheckedFolder folder;
    ChannelRun run(folder, settings, Epoch());
    run.Play(seconds(2));
    run.Play(seconds(6), /*video=*/false);
    run.Resume(-seconds(6));
    run.Play(seconds(10));
    Must(run.writer->Finish());
    EXPECT_NEAR(folder.Read(kVideoList).length, 12, 0.2);
    EXPECT_EQ(folder.Read(kVideoList).segments.rbegin()->second.discontinuity, 1);
    EXPECT_EQ(SoundsIn(folder), run.sounds);
  }
}

TEST(LivePackage, ASourceMayComeBackWithoutATrack) {
  for (const bool video : {true, false}) {
    CheckedFolder folder;
    ChannelRun run(folder, {}, Epoch());
    run.Play(seconds(2));
    run.Resume(seconds(3600));
    run.Play(seconds(6), video, !video);
    EXPECT_THAT(PeriodStarts(folder), ElementsAre("0.000", "3602.000"));
    run.Resume(Micros(0));
    run.Play(seconds(2));
    Must(run.writer->Finish());
    for (const char* name : {kVideoList, kAudioList}) {
      EXPECT_NEAR(folder.Read(name).length, 10, 0.1);
      EXPECT_EQ(folder.Read(name).segments.rbegin()->second.discontinuity, 2);
    }
  }
}

TEST(LivePackage, ACopysFirstGopSetsTheTargetForGood) {
  CheckedFolder folder;
  ChannelRun run(folder, {.gops = {75, 10, 250, 30}, .copied = true}, Epoch());
  run.Play(milliseconds(14'600));
  Must(run.writer->Finish());
  EXPECT_EQ(folder.Read(kVideoList).target, 3);
  EXPECT_THAT(folder.Read(kVideoList).lengths, ElementsAre(3, 0.4, 3, 3, 3, 1, 1.2));
}

TEST(LivePackage, DeclaresThePlansPeakFromTheStart) {
  CheckedFolder folder;
  ChannelRun run(folder, {}, Epoch());
  run.Play(milliseconds(1200));
  const std::string text = folder.files.at("tv.m3u8");
  EXPECT_GT(std::stoi(Matches(text, R"(:BANDWIDTH=(\d+))").at(0)), 1'000'000);
}

TEST(LivePackage, AnnouncesCaptionsOnceTheyHaveBeenSeen) {
  CheckedFolder folder;
  ChannelRun first(folder, {}, Epoch());
  first.Play(seconds(2));
  EXPECT_THAT(folder.files.at("tv.m3u8"), Not(HasSubstr("CAPTIONS")));
  EXPECT_THAT(folder.files.at("tv.mpd"), Not(HasSubstr("CC1")));
  first.captions = true;
  first.Play(seconds(2));
  EXPECT_THAT(folder.files.at("tv.m3u8"), HasSubstr(R"(INSTREAM-ID="CC1")"));

  ChannelRun second(folder, {}, Epoch(10));
  second.Play(seconds(2));
  Must(second.status);
  EXPECT_THAT(folder.files.at("tv.m3u8"), HasSubstr(R"(INSTREAM-ID="CC1")"));
  EXPECT_THAT(folder.files.at("tv.mpd"), HasSubstr("CC1=und"));
}

TEST(LivePackage, PartsAreHintedAndMakeUpTheirSegment) {
  CheckedFolder folder;
  ChannelRun run(folder, {.rungs = 2, .low_latency = true}, Epoch());
  std::set<std::string> hinted;
  run.Play(milliseconds(1200));
  for (int frame = 0; frame < 100; ++frame) {
    hinted.insert(Matches(folder.files.at(kVideoList), R"re(HINT:TYPE=PART,URI="(.*)")re").at(0));
    if (frame == 40) run.Resume(seconds(5));
    run.Play(kFrame);
  }
  EXPECT_THAT(folder.files.at(kVideoList), HasSubstr("REPORT:URI=\"tv-v2-list.m3u8\",LAST-MSN="));
  Must(run.writer->Finish());
  EXPECT_EQ(folder.last_open.at(kVideoList), folder.Read(kVideoList).files);
  EXPECT_GT(hinted.size(), 14);
  for (const std::string& name : hinted) EXPECT_TRUE(folder.files.contains(name)) << name;
  std::string joined;
  for (const char* part : {"0", "1", "2", "3"})
    joined += folder.files.at(absl::StrCat("tv-v1-00002.", part, ".m4s"));
  EXPECT_EQ(joined, folder.files.at("tv-v1-00002.m4s"));
}

TEST(LivePackage, ACueCutsEveryRenditionAndOutlivesARestart) {
  using Kind = media::SpliceCue::Kind;
  CheckedFolder folder;
  const Settings settings{.rungs = 2, .window = seconds(3)};
  ChannelRun first(folder, settings, Epoch());
  first.Cue(Kind::kOut, milliseconds(1400), seconds(30));
  first.Play(seconds(3));
  Must(first.writer->Suspend());
  const std::string out = R"(#EXT-X-DATERANGE:ID="splice-1",START-DATE="2100-01-01T00:00:01.400Z",)"
                          "PLANNED-DURATION=30.000,SCTE35-OUT=0xFC0001AB\n";
  for (const char* name : {kVideoList, "tv-v2-list.m3u8", kAudioList})
    EXPECT_THAT(folder.files.at(name),
                HasSubstr(out + "#EXT-X-CUE-OUT:DURATION=30.000\n#EXTINF:0."));
  EXPECT_THAT(folder.Read(kVideoList).lengths,
              ElementsAre(1, 0.4, 0.6, testing::DoubleNear(1, 0.03)));
  EXPECT_THAT(folder.files.at("tv.mpd"),
              HasSubstr(R"(presentationTime="126000" duration="2700000")"));
  EXPECT_THAT(folder.files.at("tv.mpd"), HasSubstr("<Binary>/AABqw==</Binary>"));

  ChannelRun second(folder, settings, Epoch(10));
  second.Cue(Kind::kIn, seconds(6));
  second.Play(seconds(8));
  EXPECT_THAT(folder.files.at(kVideoList), HasSubstr(out));
  EXPECT_THAT(folder.files.at(kVideoList), Not(HasSubstr("CUE-OUT")));
  EXPECT_THAT(folder.files.at(kVideoList),
              HasSubstr(R"(ID="splice-1",START-DATE="2100-01-01T00:00:01.400Z",DURATION=14.600,)"
                        "SCTE35-IN=0xFC0101AB\n#EXT-X-CUE-IN\n"));
  second.Play(seconds(5));
  EXPECT_THAT(folder.files.at(kVideoList), Not(HasSubstr("DATERANGE")));
}

// What is neither listed nor one of the newest that were.
void ExpectNoOrphans(const CheckedFolder& folder) {
  const int64_t newest =
      ParseMediaFileName(folder.Read(kVideoList).segments.rbegin()->second.uri, "tv.m3u8")->number;
  int inits = 0;
  for (const auto& [name, text] : folder.files) {
    EXPECT_FALSE(name.ends_with(".new")) << name;
    const std::optional<MediaFileName> file = ParseMediaFileName(name, "tv.m3u8");
    if (file && !file->is_init) {
      EXPECT_GT(file->number, newest - 11) << name;
    }
    inits += file && file->is_init;
  }
  EXPECT_EQ(inits, 2);
}

TEST(LivePackage, CarriesOnAfterAKillAtAnyWrite) {
  for (const bool low_latency : {false, true}) {
    const Settings settings{.low_latency = low_latency, .window = seconds(3)};
    for (int life = 0; life < 50; ++life) {
      SCOPED_TRACE(life);
      CheckedFolder folder;
      // The second run dies while it takes over, or soon after.
      for (const int attempt : {0, 1}) {
        folder.life = attempt == 0 ? life : life % 13;
        ChannelRun run(folder, settings, Epoch(20 * attempt));
        run.Play(seconds(10));
        EXPECT_FALSE(run.status.ok());
      }
      folder.life.reset();
      ChannelRun last(folder, settings, Epoch(40));
      last.Play(seconds(13));
      Must(last.status);
      ExpectNoOrphans(folder);
    }
  }
}

TEST(LivePackage, ClosesWhatAKilledRunLeftOpen) {
  for (int life = 0; life < 12; ++life) {
    CheckedFolder folder;
    ChannelRun run(folder, {.low_latency = true}, Epoch());
    run.Play(milliseconds(2800));
    folder.life = life;
    package::CloseLivePackage("tv.mpd", folder, folder).IgnoreError();
    folder.life.reset();
    Must(package::CloseLivePackage("tv.m3u8", folder, folder));
    EXPECT_TRUE(folder.Read(kVideoList).ended && folder.Read(kAudioList).ended);
    EXPECT_THAT(folder.Read(kVideoList).lengths, ElementsAre(1, 1, 0.64));
    EXPECT_THAT(folder.files.at("tv.mpd"), HasSubstr(R"(type="static")"));
  }
}

TEST(LivePackage, BeginsAfreshWithNumbersThatContinue) {
  enum class Before { kFinished, kOtherSettings, kDamagedState, kNoState, kLostSegment };
  for (const Before before : {Before::kFinished, Before::kOtherSettings, Before::kDamagedState,
                              Before::kNoState, Before::kLostSegment}) {
    CheckedFolder folder;
    // These are another output's.
    folder.files = {{"tv-vip-v1-00099.m4s", "x"}, {"tv-vip-v1-list.m3u8", "x"}};
    ChannelRun first(folder, {.rungs = before == Before::kOtherSettings ? 2 : 1}, Epoch());
    first.Play(seconds(3));
    Must(before == Before::kFinished ? first.writer->Finish() : first.writer->Suspend());
    if (before == Before::kDamagedState) folder.files.at(".tv-state")[40] ^= 1;
    if (before == Before::kNoState) folder.files.erase(".tv-state");
    if (before == Before::kLostSegment) folder.files.erase("tv-v1-00001.m4s");
    folder.tolerates_missing = before == Before::kLostSegment;

    ChannelRun second(folder, {}, Epoch(10));
    EXPECT_TRUE(folder.Read(kVideoList).ended);
    second.Play(seconds(1));
    Must(second.writer->Finish());
    EXPECT_THAT(Must(folder.List()),
                ElementsAre("tv-audio1-00004.m4s", "tv-audio1-init2.mp4", kAudioList,
                            "tv-v1-00004.m4s", "tv-v1-init2.mp4", kVideoList, "tv-vip-v1-00099.m4s",
                            "tv-vip-v1-list.m3u8", "tv.m3u8", "tv.mpd"));
  }
}

TEST(LivePackage, RemovesNothingThatALiveRunOfItsNameDidNotWrite) {
  const std::map<std::string, std::string> others = {
      {"tv-vip.m3u8", "#EXTM3U\ntv-vip-v1-list.m3u8\n"},
      {"tv-vip-v1-list.m3u8", "#EXTM3U\ntv-vip-v1-00001.m4s\n"},
      {"tv-vip-v1-00001.m4s", "x"},
      {"tv-v720p-list.m3u8", "#EXTM3U\n#EXT-X-PLAYLIST-TYPE:VOD\n#EXT-X-ENDLIST\n"},
      {"tv-v720p-00001.m4s", "x"},
      {"tv.mpd", R"(<MPD type="dynamic"/>)"}};
  CheckedFolder folder;
  folder.files = others;
  folder.files["tv.m3u8"] = "#EXTM3U\ntv-vip-v1-list.m3u8\ntv-v720p-list.m3u8\n";
  ChannelRun run(folder, {.ts = true}, Epoch());
  run.Play(seconds(2));
  Must(run.writer->Finish());
  EXPECT_THAT(folder.files, testing::IsSupersetOf(others));
}

TEST(LivePackage, ClosingSparesALadderThatHasTakenTheName) {
  CheckedFolder folder;
  ChannelRun run(folder, {}, Epoch());
  run.Play(seconds(3));
  const std::map<std::string, std::string> film = {
      {"tv.m3u8", "#EXTM3U\ntv-v720p-list.m3u8\n"},
      {"tv-v720p-list.m3u8", "#EXTM3U\n#EXT-X-PLAYLIST-TYPE:VOD\n#EXT-X-ENDLIST\n"},
      {"tv-v720p-00001.m4s", "x"},
      {"tv.mpd", R"(<MPD type="static"/>)"}};
  for (const auto& [name, text] : film) folder.files[name] = text;
  Must(package::CloseLivePackage("tv.m3u8", folder, folder));
  EXPECT_THAT(folder.files, testing::IsSupersetOf(film));
}

TEST(LivePackage, KeepsTheRulesThroughRandomEvents) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
    Settings settings{.gops = {1 + below(90), 1 + below(200), 25},
                      .copied = below(3) == 0,
                      .low_latency = below(2) == 0,
                      .window = seconds(3 + below(10))};
    settings.rungs = settings.copied ? 1 : below(3);
    CheckedFolder folder;
    for (int restarts = 0; restarts < 3; ++restarts) {
      ChannelRun run(folder, settings, Epoch(1000 * restarts), below(2) * below(5000) * kFrame);
      run.Play(seconds(below(6)) + kFrame);
      for (int event = 0; event < 10; ++event) {
        if (below(3) == 0) run.Resume(below(2) * below(300) * kFrame, seconds(below(2) * below(9)));
        if (below(4) == 0)
          run.Cue(static_cast<media::SpliceCue::Kind>(below(3)), below(50) * kFrame);
        run.Play(below(below(2) == 0 ? 8 : 130) * kFrame, below(4) > 0, below(4) > 0);
      }
      Must(run.status);
      if (restarts == 2) Must(run.writer->Finish());
      if (restarts < 2 && below(2) == 0) Must(run.writer->Suspend());
    }
    EXPECT_TRUE(folder.Read(kAudioList).ended);
  }
}

TEST(LivePackage, SilenceDecodesInEveryCodec) {
  for (const AVCodecID codec :
       {AV_CODEC_ID_AAC, AV_CODEC_ID_AC3, AV_CODEC_ID_EAC3, AV_CODEC_ID_MP3, AV_CODEC_ID_OPUS}) {
    SCOPED_TRACE(avcodec_get_name(codec));
    const media::MuxerContextPtr format(avformat_alloc_context());
    AVStream& stream = *avformat_new_stream(format.get(), nullptr);
    AVCodecParameters& audio = *stream.codecpar;
    audio.codec_type = AVMEDIA_TYPE_AUDIO;
    audio.codec_id = codec;
    audio.sample_rate = 48000;
    av_channel_layout_default(&audio.ch_layout, 2);
    const media::PacketPtr packet = Must(package::SilentPacket(audio));
    const media::CodecContextPtr decoder = Must(media::NewDecoder(stream));
    const media::AvFramePtr frame = media::NewAvFrame();
    ASSERT_EQ(avcodec_open2(decoder.get(), nullptr, nullptr), 0);
    ASSERT_EQ(avcodec_send_packet(decoder.get(), packet.get()), 0);
    ASSERT_EQ(avcodec_receive_frame(decoder.get(), frame.get()), 0);
    EXPECT_EQ(frame->nb_samples, packet->duration);
    EXPECT_EQ(frame->sample_rate, 48000);
    ASSERT_EQ(frame->format, AV_SAMPLE_FMT_FLTP);
    EXPECT_THAT(std::vector(reinterpret_cast<float*>(frame->data[0]),
                            reinterpret_cast<float*>(frame->data[0]) + frame->nb_samples),
                Each(testing::FloatNear(0, 1e-4)));
  }
}

}  // namespace
}  // namespace transcoded::test

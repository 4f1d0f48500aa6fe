// A recording, whose folder is looked at after each packet: that is what a crash would leave.

#include "codec/channel/recording.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/resource.h>

#include <climits>
#include <csignal>
#include <numeric>

#include "base/unique_fd.h"
#include "codec/media/demuxer.h"
#include "codec/package/silence.h"
#include "codec/plan/container.h"
#include "tests/unit/codec/clips.h"
#include "tests/unit/codec/must.h"
#include "tests/unit/server/temp_dir.h"

namespace transcoded::test {
namespace {

// Pictures at 25 a second, with a keyframe every fifth, and an AAC track.
class Recorder {
 public:
  // The first picture is taken `phase` after an even second.
  explicit Recorder(plan::Request request, absl::Duration phase = {})
      : rules_(Must(channel::TakeRecordingRules(request))),
        folder_fd_(open((folder_ / "").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    av_log_set_level(AV_LOG_ERROR);
    plan_.live = request.live = true;
    plan_.container = Must(plan::ChooseContainer(request));
    plan_.video.emplace();
    plan_.variants.emplace_back();
    silence_ = Must(package::SilentPacket(*audio_));
    media::Allocated(avformat_new_stream(source_.get(), nullptr));
    const absl::Duration now = (absl::Now() - absl::UnixEpoch()) % absl::Seconds(2);
    clock_.Restart(absl::ToChronoMicroseconds(now - phase), channel::SteadyMicros());
    writer_ = channel::MakeRecording(
        {rules_, folder_fd_.get(), plan_, *source_, clock_, monitor_, tracker_});
    status = writer_->Open(Encode({320, 180}));
  }

  void ChangeSize() { status.Update(writer_->Resume(Encode({320, 240}))); }

  // It stops at the first failure, after which a recording is not used again.
  void Play(int pictures) {
    for (const int end = picture_ + pictures; picture_ < end && status.ok(); ++picture_) {
      media::PacketPtr picture = media::ClonePacket(*video_.packets[picture_ % kGop]);
      picture->pts = picture->dts = picture_;
      picture->duration = 1;
      Write(0, std::move(picture));
      if (audio_lag) PlayAudioUntil(picture_ + 1 - *audio_lag);
    }
  }

  void Close() {
    if (audio_lag) PlayAudioUntil(picture_);
    if (status.ok()) status = writer_->Finish();
    writer_.reset();
  }

  // How many packets each file has, in the order of the names.
  std::vector<int> Count(AVMediaType type) {
    std::vector<int> counts;
    for (const std::string& name : names()) counts.push_back(CountIn(name, type));
    return counts;
  }

  std::set<std::string> names() const { return folder_.List(""); }

  absl::Status status;
  // In pictures. Unset, the audio never comes.
  std::optional<int> audio_lag = 0;
  int sounds = 0;

 private:
  static constexpr int kGop = 5;
  static constexpr AVRational kVideoClock = self_test::TestStream::kTimeBase;
  static constexpr AVRational kAudioClock{1, 48000};

  media::VariantHeaders Encode(plan::Size size) {
    video_ = EncodeScenes({{.options = "preset=ultrafast bf=0", .size = size, .frames = kGop}},
                          /*global_header=*/true);
    return {{{video_.parameters.get(), kVideoClock, source_->streams[0], av_inv_q(kVideoClock)},
             {audio_.get(), kAudioClock, source_->streams[0]}}};
  }

  void PlayAudioUntil(int picture) {
    const int64_t end = av_rescale_q(picture, kVideoClock, kAudioClock);
    for (; sounds * silence_->duration < end && status.ok(); ++sounds) {
      media::PacketPtr sound = media::ClonePacket(*silence_);
      sound->pts = sound->dts = sounds * silence_->duration;
      Write(1, std::move(sound));
    }
  }

  void Write(int track, media::PacketPtr packet) {
    status = writer_->Write(0, track, std::move(packet));
    if (!status.ok()) return;
    EXPECT_EQ(monitor_.health().file_name, names().empty() ? "" : *names().rbegin());
    EXPECT_EQ(writer_->size(0) > 0, !names().empty());
    for (const std::string& name : names()) {
      const uintmax_t size = std::filesystem::file_size(folder_ / name);
      if (!seen_.insert({name, size}).second) continue;
      EXPECT_GT(CountIn(name, AVMEDIA_TYPE_VIDEO), 0) << name << " at " << size << " bytes";
    }
  }

  int CountIn(const std::string& name, AVMediaType type) {
    const auto bytes = Must(media::FolderOfDescriptor(folder_fd_.get(), tracker_)->Open(name));
    const auto demuxer = media::Demuxer::Open(*bytes, {}, media::Demuxer::Probing::kQuick);
    if (!demuxer.ok()) return 0;
    int count = 0;
    while (const media::PacketPtr packet = Must((*demuxer)->Read())) {
      const AVStream& stream = (*demuxer)->stream(packet->stream_index);
      if (stream.codecpar->codec_type == type) ++count;
    }
    return count;
  }

  const channel::RecordingRules rules_;
  const TempDir folder_;
  const UniqueFd folder_fd_;
  plan::Plan plan_;
  const media::MuxerContextPtr source_{media::Allocated(avformat_alloc_context())};
  const media::ParametersPtr audio_ = StereoAac();
  media::PacketPtr silence_;
  self_test::TestStream video_;
  channel::WallClock clock_;
  channel::OutputMonitor monitor_;
  media::ProgressTracker tracker_;
  std::unique_ptr<media::OutputWriter> writer_;
  int picture_ = 0;
  std::set<std::pair<std::string, uintmax_t>> seen_;
};

// While it lasts, no file of this process can grow beyond that size.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    EXPECT_EQ(getrlimit(RLIMIT_FSIZE, &before_), 0);
    const rlimit lower{bytes, before_.rlim_max};
    EXPECT_EQ(setrlimit(RLIMIT_FSIZE, &lower), 0);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit() {
    EXPECT_EQ(setrlimit(RLIMIT_FSIZE, &before_), 0);
    EXPECT_NE(std::signal(SIGXFSZ, handler_), SIG_ERR);
  }

 private:
  sighandler_t handler_;
  rlimit before_{};
};

using RecordingAs = testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(Formats, RecordingAs, testing::Values("mp4", "mov", "mkv", "ts", "flv"));

int Sum(const std::vector<int>& counts) { return std::accumulate(counts.begin(), counts.end(), 0); }

TEST_P(RecordingAs, EveryFileHasAPictureFromWhenItAppears) {
  const std::pair<std::optional<int>, int> cases[] = {{0, 100}, {10, 100}, {10, 1900}, {{}, 1900}};
  for (const auto& [audio_lag, phase] : cases) {
    Recorder recorder(
        {.output_name = "rec-%s." + GetParam(), .clip_duration = std::chrono::seconds(2)},
        absl::Milliseconds(phase));
    recorder.audio_lag = audio_lag;
    recorder.Play(130);
    EXPECT_THAT(recorder.names(), testing::Not(testing::IsEmpty()));
    recorder.Close();
    EXPECT_EQ(recorder.status, absl::OkStatus());
    EXPECT_GE(recorder.names().size(), 3);
    EXPECT_EQ(Sum(recorder.Count(AVMEDIA_TYPE_VIDEO)), 130);
    EXPECT_EQ(Sum(recorder.Count(AVMEDIA_TYPE_AUDIO)), recorder.sounds);
  }
}

TEST_P(RecordingAs, AFileDoesNotWaitLongForAudio) {
  Recorder recorder({.output_name = "rec." + GetParam()});
  recorder.audio_lag.reset();
  recorder.Play(80);
  EXPECT_THAT(recorder.Count(AVMEDIA_TYPE_VIDEO), testing::ElementsAre(testing::Gt(70)));
}

TEST_P(RecordingAs, AShortFileKeepsItsPlaceAndItsLateAudio) {
  Recorder recorder({.output_name = "rec." + GetParam()});
  recorder.audio_lag = 25;
  recorder.Play(5);
  recorder.ChangeSize();
  recorder.Play(50);
  recorder.Close();
  EXPECT_EQ(recorder.status, absl::OkStatus());
  EXPECT_THAT(recorder.Count(AVMEDIA_TYPE_VIDEO), testing::ElementsAre(5, 50));
  EXPECT_THAT(recorder.Count(AVMEDIA_TYPE_AUDIO), testing::ElementsAre(10, recorder.sounds - 10));
}

TEST_P(RecordingAs, OnePictureIsKept) {
  Recorder recorder({.output_name = "rec." + GetParam()});
  recorder.Play(1);
  recorder.Close();
  EXPECT_EQ(recorder.status, absl::OkStatus());
  EXPECT_THAT(recorder.Count(AVMEDIA_TYPE_VIDEO), testing::ElementsAre(1));
}

TEST_P(RecordingAs, NoFileIsLeftWhereThereIsNoRoomForAPicture) {
  Recorder recorder({.output_name = "rec." + GetParam()});
  {
    const FileSizeLimit limit(500);
    recorder.Play(25);
  }
  recorder.Close();
  EXPECT_THAT(recorder.names(), testing::IsEmpty());
  EXPECT_THAT(recorder.status.message(), testing::HasSubstr("File too large"));
}

TEST_P(RecordingAs, AFileIsFinishedWhenTheNextCannotBeMade) {
  // The second file's name, with its "~2", is too long.
  Recorder recorder(
      {.output_name = std::string(NAME_MAX - 1 - GetParam().size(), 'x') + "." + GetParam()});
  recorder.Play(25);
  recorder.ChangeSize();
  recorder.Play(25);
  recorder.Close();
  EXPECT_THAT(recorder.status.message(), testing::HasSubstr("cannot create"));
  EXPECT_THAT(recorder.Count(AVMEDIA_TYPE_VIDEO), testing::ElementsAre(25));
}

}  // namespace
}  // namespace transcoded::test

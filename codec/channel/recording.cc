#include "codec/channel/recording.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "codec/channel/recording_file.h"

namespace transcoded::channel {
namespace {

constexpr Micros kShortestRecordingFile = std::chrono::seconds(1);
constexpr Micros kLongestRecordingFile = std::chrono::hours(24);
// A file stays open so long for audio that comes after its pictures.
constexpr Micros kLatestAudio = std::chrono::seconds(2);
constexpr Micros kPauseThatCuts = std::chrono::seconds(1);

class Recording final : public media::OutputWriter {
 public:
  explicit Recording(const RecordingOptions& options) : options_(options) {}

  absl::Status Open(const media::VariantHeaders& headers) override { return Resume(headers); }

  absl::Status Resume(const media::VariantHeaders& headers) override {
    const AVCodecParameters& now = *headers.front().front().parameters;
    if (headers_) {
      const AVCodecParameters& before = *headers_->variants.front().front().parameters;
      must_cut_ = must_cut_ || now.codec_id != before.codec_id || now.width != before.width ||
                  now.height != before.height ||
                  !std::ranges::equal(media::HeaderOf(now), media::HeaderOf(before));
    }
    resumed_ = true;
    ASSIGN_OR_RETURN(headers_, OwnedHeaders::Copy(headers));
    return absl::OkStatus();
  }

  absl::Status Write(size_t /*variant*/, int track, media::PacketPtr packet) override {
    const media::TrackHeader& header = headers_->variants.front()[track];
    const Micros time = ToMicros(packet->pts, header.time_base);
    if (track == 0) {
      const bool video = header.parameters->codec_type == AVMEDIA_TYPE_VIDEO;
      if (!video || media::IsKeyframe(*packet)) RETURN_IF_ERROR(CutIfDue(time));
      end_ = std::max(end_, ToMicros(packet->pts + packet->duration, header.time_base));
    }
    if (!current_) return absl::OkStatus();
    if (time > current_->start() + kLatestAudio) RETURN_IF_ERROR(FinishPrevious());
    RecordingFile& file =
        previous_ && track != 0 && time < current_->start() ? *previous_ : *current_;
    if (!file.Takes(track)) {
      must_cut_ = must_cut_ || &file == current_.get();
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(file.Write(track, std::move(packet), time));
    return PutOnDiskIfDue();
  }

  absl::Status Finish() override {
    absl::Status status = FinishPrevious();
    if (current_) status.Update(current_->Finish());
    return status;
  }

  bool TakesNewHeaders() const override { return true; }
  int64_t size(size_t /*variant*/) const override {
    return finished_bytes_ + (previous_ ? previous_->size() : 0) +
           (current_ ? current_->size() : 0);
  }

 private:
  int64_t IntervalOf(absl::Time time) const {
    if (!options_.rules.length) return 0;
    const absl::Time local = time + absl::Seconds(absl::LocalTimeZone().At(time).offset);
    return absl::ToUnixMicros(local) / options_.rules.length->count();
  }

  absl::Status CutIfDue(Micros time) {
    const absl::Time time_of_day = options_.clock.TimeOfDay(time);
    const bool paused = std::exchange(resumed_, false) && time - end_ >= kPauseThatCuts;
    // The clock's estimate wavers, and must not cut twice at one boundary.
    const bool due = IntervalOf(time_of_day) != interval_ &&
                     IntervalOf(time_of_day + absl::FromChrono(kPauseThatCuts)) != interval_;
    if (current_ && !paused && !must_cut_ && !due) return current_->CheckStillThere();
    must_cut_ = false;
    interval_ = IntervalOf(time_of_day);
    RETURN_IF_ERROR(FinishPrevious());
    previous_ =
        std::exchange(current_, std::make_unique<RecordingFile>(options_, time, time_of_day));
    if (paused) RETURN_IF_ERROR(FinishPrevious());
    const absl::Status opened = current_->Open(headers_->variants);
    if (!opened.ok()) FinishPrevious().IgnoreError();
    return opened;
  }

  absl::Status PutOnDiskIfDue() {
    if (previous_ && previous_->IsDueOnDisk()) RETURN_IF_ERROR(previous_->PutOnDisk());
    if (!current_->IsDueOnDisk()) return absl::OkStatus();
    // Files take their names in order.
    if (previous_ && !previous_->is_on_disk()) RETURN_IF_ERROR(previous_->Flush());
    const absl::Status written = current_->PutOnDisk();
    if (!written.ok()) FinishPrevious().IgnoreError();
    return written;
  }

  absl::Status FinishPrevious() {
    if (!previous_) return absl::OkStatus();
    const std::unique_ptr<RecordingFile> file = std::move(previous_);
    RETURN_IF_ERROR(file->Finish());
    finished_bytes_ += file->size();
    return absl::OkStatus();
  }

  const RecordingOptions options_;
  std::shared_ptr<const OwnedHeaders> headers_;
  std::unique_ptr<RecordingFile> current_;
  std::unique_ptr<RecordingFile> previous_;
  int64_t finished_bytes_ = 0;
  // Which multiple of the length the current file began in.
  int64_t interval_ = 0;
  Micros end_{0};
  bool resumed_ = false;
  bool must_cut_ = false;
};

}  // namespace

absl::StatusOr<RecordingRules> TakeRecordingRules(plan::Request& request) {
  ASSIGN_OR_RETURN(RecordingName name, RecordingName::Parse(request.output_name));
  const RecordingRules rules{std::move(name), std::exchange(request.clip_duration, std::nullopt),
                             std::exchange(request.retention, std::nullopt)};
  request.is_recording = true;
  const std::pair<bool, const char*> mistakes[] = {
      {rules.length && !rules.name.has_fields(),
       "a recording that is cut by the clock needs the time in its name, as in "
       "rec-%Y%m%d-%H%M%S.mp4"},
      {rules.length &&
           (rules.length < kShortestRecordingFile || rules.length > kLongestRecordingFile),
       "a recording's files last from 1 s to 24 hours"},
      {rules.retention && !rules.length,
       "a recording with a retention must be cut into files: give --by"},
      {rules.retention && rules.retention < rules.length,
       "a recording's retention must be at least as long as one of its files"}};
  for (const auto& [made, why] : mistakes) {
    if (made) return Error(kInvalidSpec, absl::StrCat(request.output_name, ": ", why));
  }
  return rules;
}

std::unique_ptr<media::OutputWriter> MakeRecording(const RecordingOptions& options) {
  return std::make_unique<Recording>(options);
}

void ExpireRecordings(const RecordingRules& rules, int folder, const std::string& in_use) {
  if (!rules.retention) return;
  media::ProgressTracker tracker;
  const absl::StatusOr<std::vector<std::string>> names =
      media::FolderOfDescriptor(folder, tracker)->List();
  if (!names.ok()) return;
  const absl::Time oldest = absl::Now() - absl::FromChrono(*rules.retention);
  for (const std::string& name : *names) {
    struct stat file{};
    if (name != in_use && rules.name.Matches(name) &&
        fstatat(folder, name.c_str(), &file, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(file.st_mode) &&
        absl::TimeFromTimespec(file.st_mtim) < oldest) {
      unlinkat(folder, name.c_str(), 0);
    }
  }
}

}  // namespace transcoded::channel

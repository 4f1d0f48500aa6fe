#include "codec/channel/recording_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/system_error.h"
#include "codec/plan/container.h"

namespace transcoded::channel {
namespace {

constexpr Micros kLongestHeaderWait = std::chrono::seconds(3);
constexpr int kMostCopiesOfName = 100'000;

}  // namespace

class RecordingFile::Sink final : public media::ByteSink {
 public:
  explicit Sink(RecordingFile& file) : file_(file) {}

  bool seekable() const override { return true; }

  absl::Status Write(int64_t offset, media::Bytes bytes) override {
    if (file_.disk_) return file_.disk_->Write(offset, bytes);
    file_.held_.resize(std::max<size_t>(file_.held_.size(), offset + bytes.size()));
    std::ranges::copy(bytes, file_.held_.begin() + offset);
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<media::ByteSource>> Reread() override {
    return Error(kInternal, "a recording cannot be read again");
  }

 private:
  RecordingFile& file_;
};

RecordingFile::~RecordingFile() {
  writer_.reset();
  if (!failed_ || !is_on_disk()) return;
  // FFmpeg refuses a whole MP4 that ends in the middle of a fragment's header.
  std::ignore = ftruncate(file_.get(), whole_bytes_);
  if (whole_bytes_ == 0 && HasItsName()) unlinkat(options_.folder, name_.c_str(), 0);
}

absl::Status RecordingFile::Open(const media::VariantHeaders& headers) {
  for (int track = 1; track < std::ssize(headers.front()); ++track) {
    if (plan::IsQuickTimeFamily(options_.plan.container) &&
        headers.front()[track].parameters->codec_type == AVMEDIA_TYPE_AUDIO) {
      awaited_.insert(track);
    }
  }
  writer_ =
      std::make_unique<StreamWriter>(std::make_unique<Sink>(*this), options_.plan, options_.source);
  RETURN_IF_ERROR(writer_->Open(headers));
  header_bytes_ = writer_->size(0);
  return absl::OkStatus();
}

absl::Status RecordingFile::Write(int track, media::PacketPtr packet, Micros time) {
  RETURN_IF_ERROR(Note(writer_->Write(0, track, std::move(packet))));
  awaited_.erase(track);
  if (awaited_.empty() || time - start_ < kLongestHeaderWait) return absl::OkStatus();
  return Flush();
}

absl::Status RecordingFile::Flush() {
  left_out_.merge(awaited_);
  RETURN_IF_ERROR(Note(writer_->Flush()));
  return is_on_disk() ? absl::OkStatus() : PutOnDisk();
}

absl::Status RecordingFile::PutOnDisk() {
  ASSIGN_OR_RETURN(const auto folder,
                   media::DestinationOfDescriptor(options_.folder, options_.tracker));
  RETURN_IF_ERROR(Reserve());
  failed_ = true;
  ASSIGN_OR_RETURN(disk_, folder->Create(name_));
  RETURN_IF_ERROR(Note(disk_->Write(0, std::exchange(held_, {}))));
  options_.monitor.SetFileName(name_);
  return absl::OkStatus();
}

absl::Status RecordingFile::CheckStillThere() const {
  struct stat file{};
  if (!is_on_disk() || (fstat(file_.get(), &file) == 0 && file.st_nlink > 0))
    return absl::OkStatus();
  return Error(kOutputFailed, name_ + " was removed while it was being written");
}

absl::Status RecordingFile::Finish() {
  // The media stays even if there is no room for the index.
  RETURN_IF_ERROR(Flush());
  return Note(writer_->Finish());
}

absl::Status RecordingFile::Reserve() {
  for (int copy = 1; copy <= kMostCopiesOfName; ++copy) {
    name_ = options_.rules.name.For(time_of_day_, absl::LocalTimeZone(), copy);
    file_.Reset(
        openat(options_.folder, name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (file_.valid()) return absl::OkStatus();
    if (errno != EEXIST) break;
  }
  return SystemError(kOutputFailed, "cannot create " + name_);
}

bool RecordingFile::HasItsName() const {
  struct stat ours{};
  struct stat named{};
  return fstat(file_.get(), &ours) == 0 &&
         fstatat(options_.folder, name_.c_str(), &named, AT_SYMLINK_NOFOLLOW) == 0 &&
         ours.st_dev == named.st_dev && ours.st_ino == named.st_ino;
}

absl::Status RecordingFile::Note(absl::Status status) {
  failed_ = !status.ok();
  if (!failed_ && is_on_disk()) whole_bytes_ = writer_->size(0);
  return status;
}

}  // namespace transcoded::channel

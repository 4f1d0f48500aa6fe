#include "client/staged_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <random>

#include "client/failures.h"
#include "client/write_all.h"

namespace transcoded {

StagedFile::StagedFile(const std::filesystem::path& target)
    : target_(target),
      temporary_(target.parent_path() /
                 absl::StrCat(".transcode-", getpid(), "-", std::random_device()())) {}

absl::StatusOr<std::unique_ptr<StagedFile>> StagedFile::Create(
    const std::filesystem::path& target) {
  std::unique_ptr<StagedFile> file(new StagedFile(target));
  // A file with no name vanishes even when the process is killed. NFS and FAT have no such files.
  file->fd_.Reset(open(target.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
  if (!file->fd_.valid()) {
    file->fd_.Reset(open(file->temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
    if (!file->fd_.valid()) return file->Failure();
    file->temporary_exists_ = true;
  }
  return file;
}

StagedFile::~StagedFile() {
  if (temporary_exists_) unlink(temporary_.c_str());
}

absl::Status StagedFile::Append(absl::string_view bytes) {
  return WriteAll(fd_.get(), bytes) ? absl::OkStatus() : Failure();
}

absl::Status StagedFile::FinishCopyOf(const struct stat& original) {
  // A file system without permissions refuses the change, which loses nothing.
  fchmod(fd_.get(), original.st_mode & 0666);
  const timespec dates[] = {original.st_atim, original.st_mtim};
  return futimens(fd_.get(), dates) == 0 && fsync(fd_.get()) == 0 ? absl::OkStatus() : Failure();
}

absl::Status StagedFile::Close() {
  // A file system without permissions refuses the change, which loses nothing.
  if (struct stat old{}; stat(target_.c_str(), &old) == 0) fchmod(fd_.get(), old.st_mode & 0777);
  if (!temporary_exists_) {
    const std::string self = absl::StrCat("/proc/self/fd/", fd_.get());
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      return Failure();
    }
    temporary_exists_ = true;
  }
  // NFS reports a full disk only on closing.
  return close(fd_.Release()) == 0 ? absl::OkStatus() : Failure();
}

absl::Status StagedFile::Publish() {
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) return Failure();
  temporary_exists_ = false;
  return absl::OkStatus();
}

absl::Status StagedFile::Failure() const {
  const Reason reason = errno == ENOSPC || errno == EDQUOT ? kDiskFull : kOutputFailed;
  return ErrnoFailure(reason, "cannot write", target_.native());
}

}  // namespace transcoded

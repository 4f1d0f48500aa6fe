#include "client/recording.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/system_error.h"
#include "client/write_all.h"

namespace transcoded {
namespace {

// A container's header alone is smaller.
constexpr size_t kLeastPlayableBytes = 1024;
constexpr int kMostRecordingsBeside = 10'000;

}  // namespace

absl::Status Recording::Create() {
  struct stat earlier{};
  const bool replaces = stat(target_.c_str(), &earlier) == 0;
  // An empty file, such as mktemp makes, has nothing to lose.
  if (replaces && earlier.st_size == 0) unlink(target_.c_str());
  std::filesystem::path path = target_;
  for (int number = 1; number <= kMostRecordingsBeside; ++number) {
    file_.Reset(open(path.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
    if (file_.valid() || errno != EEXIST) break;
    path.replace_filename(
        absl::StrCat(target_.stem().string(), "-recording", number, target_.extension().string()));
  }
  if (!file_.valid()) return Failure();
  // A file system without permissions refuses the change, which loses nothing.
  if (replaces) fchmod(file_.get(), earlier.st_mode & 0777);
  path_ = path;
  return absl::OkStatus();
}

absl::Status Recording::Append(absl::string_view bytes) {
  if (path_.empty()) RETURN_IF_ERROR(Create());
  size_ += bytes.size();
  return WriteAll(file_.get(), bytes) ? absl::OkStatus() : Failure();
}

absl::Status Recording::Finish() {
  if (path_.empty()) return Error(kInternal, "the server sent no output");
  // NFS reports a full disk only on closing.
  if (close(file_.Release()) != 0 || std::rename(path_.c_str(), target_.c_str()) != 0) {
    return Failure();
  }
  return absl::OkStatus();
}

std::filesystem::path Recording::Abandon() {
  if (size_ >= kLeastPlayableBytes) return path_;
  if (!path_.empty()) unlink(path_.c_str());
  return {};
}

absl::Status Recording::Failure() const {
  return SystemError(kOutputFailed, "cannot write " + target_.string());
}

}  // namespace transcoded

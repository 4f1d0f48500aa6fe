#include "server/daemon/storage/state_dir.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <array>
#include <cerrno>
#include <climits>
#include <random>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/common/system/log.h"
#include "server/daemon/storage/files.h"

namespace transcoded::storage {
namespace {

namespace fs = std::filesystem;

constexpr absl::string_view kHiddenPrefix = ".transcoded-";

absl::StatusOr<UniqueFd> MakeFolder(const fs::path& path) {
  const std::string what = "cannot use " + path.string();
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) return SystemError(kInternal, what);
  UniqueFd folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder.valid()) return SystemError(kInternal, what);
  return folder;
}

absl::Status RemoveStagingFolder(int staging, const std::string& name) {
  std::array<char, PATH_MAX> target{};
  if (readlinkat(staging, name.c_str(), target.data(), target.size() - 1) < 0) {
    return SystemError(kInternal, "cannot read the link " + name);
  }
  return RemoveTree(AT_FDCWD, fs::path(target.data()).replace_filename(name));
}

}  // namespace

absl::StatusOr<std::unique_ptr<StateDir>> StateDir::Open(const fs::path& path, SpoolLimits limits) {
  const std::string flag = "--state-dir " + path.string();
  std::error_code error;
  fs::create_directories(path, error);
  if (error) return Error(kInternal, absl::StrCat(flag, ": ", error.message()));

  auto state = std::make_unique<StateDir>();
  state->lock_.Reset(open((path / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!state->lock_.valid()) return SystemError(kInternal, flag);
  if (flock(state->lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return SystemError(kInternal, flag);
    return Error(kInternal, flag + " is in use by another daemon");
  }
  ASSIGN_OR_RETURN(state->spool_, MakeFolder(path / "spool"));
  ASSIGN_OR_RETURN(state->staging_, MakeFolder(path / "staging"));
  state->limits_ = limits;
  std::random_device random;
  state->name_prefix_ = absl::StrCat(kHiddenPrefix, absl::Hex(random()), absl::Hex(random()), "-");
  state->Sweep();
  return state;
}

std::string StateDir::NewName() { return absl::StrCat(name_prefix_, ++names_); }

// Only names of our own making go, in case the folder was someone's before it was ours.
void StateDir::Sweep() const {
  for (const int folder : {spool(), staging()}) {
    for (const std::string& name : ListFolder(folder).value_or(std::vector<std::string>())) {
      if (!absl::StartsWith(name, kHiddenPrefix)) continue;
      absl::Status status;
      if (folder == staging()) status = RemoveStagingFolder(folder, name);
      if (status.ok()) status = RemoveTree(folder, name);
      if (!status.ok()) Log(LogLevel::kWarning, "left over from a crash: ", status.message());
    }
  }
}

absl::Status SpoolSpace::Resize(int64_t bytes) {
  const int64_t growth = bytes - bytes_;
  const SpoolLimits& limits = state_.limits_;
  if (growth > 0) {
    struct statvfs disk{};
    if (fstatvfs(state_.spool(), &disk) != 0) return SystemError(kInternal, "the spool");
    if (static_cast<int64_t>(disk.f_bavail * disk.f_frsize) < limits.min_free_bytes) {
      return Error(kDiskFull, absl::StrCat("the daemon's disk has under ", limits.min_free_bytes,
                                           " bytes free (--min-free-space)"));
    }
  }
  if ((state_.spooled_bytes_ += growth) > limits.quota_bytes && growth > 0) {
    state_.spooled_bytes_ -= growth;
    return Error(kDiskFull, absl::StrCat("the daemon's spool is full at ", limits.quota_bytes,
                                         " bytes (--spool-quota)"));
  }
  bytes_ = bytes;
  return absl::OkStatus();
}

absl::Status Upload::Append(absl::string_view bytes) {
  constexpr absl::string_view kWhat = "cannot spool the upload";
  if (!file_.valid()) {
    const std::string name = state_.NewName();
    file_.Reset(openat(state_.spool(), name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file_.valid() || unlinkat(state_.spool(), name.c_str(), 0) != 0) {
      return SystemError(kInternal, kWhat);
    }
  }
  off_t offset = size();
  RETURN_IF_ERROR(space_.Resize(offset + std::ssize(bytes)));
  while (!bytes.empty()) {
    const ssize_t written = pwrite(file_.get(), bytes.data(), bytes.size(), offset);
    if (written < 0) return SystemError(kDiskFull, kWhat);
    bytes.remove_prefix(written);
    offset += written;
  }
  return absl::OkStatus();
}

}  // namespace transcoded::storage

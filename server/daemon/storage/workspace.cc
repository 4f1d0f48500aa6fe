#include "server/daemon/storage/workspace.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>

#include "base/publication.h"
#include "base/status_macros.h"
#include "server/common/system/log.h"
#include "server/daemon/storage/files.h"

namespace transcoded {
namespace {

absl::Status CheckName(const std::string& name) {
  if (IsPlainName(name)) return absl::OkStatus();
  return Error(kInternal, "a worker named an output outside its folder");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Workspace>> Workspace::InSpool(StateDir& state) {
  auto workspace = std::make_unique<Workspace>(state, state.spool());
  RETURN_IF_ERROR(workspace->Make("cannot write in the daemon's spool"));
  return workspace;
}

absl::StatusOr<std::unique_ptr<Workspace>> Workspace::Inside(const OutputFolder& folder,
                                                             StateDir& state) {
  auto workspace = std::make_unique<Workspace>(state, folder.fd.get());
  // The record comes first, so that a crash at any point leaves nothing that the sweep misses.
  const std::string& name = workspace->name_;
  if (symlinkat((folder.path / name).c_str(), state.staging(), name.c_str()) != 0) {
    return SystemError(kInternal, "cannot write in the daemon's state folder");
  }
  RETURN_IF_ERROR(workspace->Make("cannot write in " + folder.path.string()));
  return workspace;
}

std::unique_ptr<Workspace> Workspace::Borrow(StateDir& state, UniqueFd folder, bool spooled) {
  auto workspace = std::make_unique<Workspace>(state, spooled ? state.spool() : -1);
  workspace->folder_ = std::move(folder);
  workspace->borrowed_ = true;
  return workspace;
}

Workspace::Workspace(StateDir& state, int parent)
    : state_(state), parent_(parent), name_(state.NewName()), space_(state) {}

Workspace::~Workspace() {
  if (borrowed_) return;
  absl::Status status;
  if (folder_.valid()) status = RemoveTree(parent_, name_);
  if (status.ok() && !in_spool()) status = RemoveTree(state_.staging(), name_);
  if (!status.ok()) Log(LogLevel::kWarning, status.message());
}

absl::Status Workspace::Make(absl::string_view what) {
  if (mkdirat(parent_, name_.c_str(), 0700) != 0) return SystemError(kOutputFailed, what);
  folder_ = OpenFolder(parent_, name_);
  if (folder_.valid()) return absl::OkStatus();
  absl::Status status = SystemError(kOutputFailed, what);
  status.Update(RemoveTree(parent_, name_));
  return status;
}

absl::Status Workspace::ChargeQuota(bool finished) {
  constexpr std::chrono::milliseconds kInterval(200);
  // The more there is to count, the more rarely, or the cost would grow with the square.
  constexpr int kFilesPerInterval = 250;
  const auto now = std::chrono::steady_clock::now();
  if (!in_spool() || (!finished && now < next_count_)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(fd()));
  next_count_ = now + kInterval * (1 + std::ssize(names) / kFilesPerInterval);
  int64_t bytes = 0;
  for (const std::string& name : names) {
    struct stat info{};
    if (fstatat(fd(), name.c_str(), &info, AT_SYMLINK_NOFOLLOW) == 0) bytes += info.st_size;
  }
  return space_.Resize(bytes);
}

absl::StatusOr<UniqueFd> Workspace::OpenFile(const std::string& name) const {
  RETURN_IF_ERROR(CheckName(name));
  UniqueFd file(openat(fd(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!file.valid()) return SystemError(kOutputFailed, "cannot read the finished output");
  return file;
}

absl::Status Workspace::Publish(const std::vector<std::string>& names) const {
  return PublishOutput(fd(), parent_, names, [&] {
    for (const std::string& name : names) RETURN_IF_ERROR(MoveOut(name, parent_));
    return absl::OkStatus();
  });
}

absl::Status Workspace::MoveOut(const std::string& name, int folder) const {
  RETURN_IF_ERROR(CheckName(name));
  // A private file stays private when it is replaced. Some file systems have no modes to set.
  struct stat old{};
  if (fstatat(folder, name.c_str(), &old, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(old.st_mode)) {
    ASSIGN_OR_RETURN(const UniqueFd file, OpenFile(name));
    if (fchmod(file.get(), old.st_mode & 0777) != 0) {
      Log(LogLevel::kDebug, "cannot keep the permissions of ", name);
    }
  }
  if (renameat(fd(), name.c_str(), folder, name.c_str()) == 0) return absl::OkStatus();
  return SystemError(kOutputFailed, "cannot put " + name + " in place");
}

absl::Status CheckReplaceable(const OutputFolder& folder, const std::string& name, int input) {
  struct stat target{};
  if (fstatat(folder.fd.get(), name.c_str(), &target, 0) != 0) {
    return errno == ENAMETOOLONG ? SystemError(kOutputFailed, "the output") : absl::OkStatus();
  }
  struct stat source{};
  if (input >= 0 && fstat(input, &source) != 0) {
    return SystemError(kInternal, "cannot examine the input");
  }
  if (input >= 0 && source.st_dev == target.st_dev && source.st_ino == target.st_ino) {
    return Error(kInvalidSpec, "the output " + name + " is the same file as the input");
  }
  if (!S_ISREG(target.st_mode)) {
    return Error(kOutputFailed, "the output " + name + " exists and is not a regular file");
  }
  return absl::OkStatus();
}

absl::Status CheckNoSegmentIsInput(const OutputFolder& folder, const std::string& playlist,
                                   int input) {
  // A folder that can only be written to holds nothing that a client could have named.
  for (const std::string& name : ListFolder(folder.fd.get()).value_or(std::vector<std::string>())) {
    if (CouldBeSegmentOf(name, playlist)) RETURN_IF_ERROR(CheckReplaceable(folder, name, input));
  }
  return absl::OkStatus();
}

absl::Status CheckCanWrite(const OutputFolder& folder, const std::string& name) {
  if (faccessat(folder.fd.get(), ".", W_OK | X_OK, 0) != 0) {
    return SystemError(kOutputFailed, "cannot write in " + folder.path.string());
  }
  return OutputLock::CheckNotStreamedTo(folder.fd.get(), name);
}

}  // namespace transcoded

#include "server/daemon/storage/workspace.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "server/common/system/log.h"
#include "server/daemon/storage/files.h"

namespace transcoded::storage {
namespace {

struct DiskUsage {
  int64_t files = 0;
  int64_t bytes = 0;
};

absl::Status AddUsage(int folder, DiskUsage& usage) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(folder));
  usage.files += std::ssize(names);
  for (const std::string& name : names) {
    struct stat info{};
    // A task may have renamed it since.
    if (fstatat(folder, name.c_str(), &info, AT_SYMLINK_NOFOLLOW) != 0) continue;
    if (!S_ISDIR(info.st_mode)) {
      usage.bytes += info.st_size;
    } else if (const UniqueFd inner = OpenFolder(folder, name); inner.valid()) {
      RETURN_IF_ERROR(AddUsage(inner.get(), usage));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Workspace>> Workspace::Temporary(StateDir& state,
                                                                const OutputFolder* folder) {
  std::unique_ptr<Workspace> workspace(new Workspace(state, /*spooled=*/folder == nullptr));
  const std::string& name = workspace->temporary_name_ = state.NewName();
  // The record comes first, so that a crash at any point leaves nothing that the sweep misses.
  if (folder && symlinkat((folder->path / name).c_str(), state.staging(), name.c_str()) != 0) {
    return SystemError(kInternal, "cannot write in the daemon's state folder");
  }
  workspace->temporary_parent_ = folder ? folder->fd.get() : state.spool();
  ASSIGN_OR_RETURN(workspace->folder_,
                   OpenOrMakeFolder(workspace->temporary_parent_, name,
                                    folder ? folder->path.string() : "the daemon's spool"));
  return workspace;
}

std::unique_ptr<Workspace> Workspace::Durable(StateDir& state, UniqueFd parent, UniqueFd folder,
                                              bool spooled) {
  std::unique_ptr<Workspace> workspace(new Workspace(state, spooled));
  workspace->durable_parent_ = std::move(parent);
  workspace->folder_ = std::move(folder);
  return workspace;
}

Workspace::~Workspace() {
  if (temporary_parent_ < 0) return;
  absl::Status status;
  if (EntryExists(temporary_parent_, temporary_name_))
    status = RemoveTree(temporary_parent_, temporary_name_);
  if (status.ok() && !spooled_) status = RemoveTree(state_.staging(), temporary_name_);
  if (!status.ok()) Log(LogLevel::kWarning, status.message());
}

absl::StatusOr<UniqueFd> Workspace::MakeFolder(const std::string& name) const {
  return OpenOrMakeFolder(fd(), name, "the job's folder");
}

bool Workspace::Has(const std::string& name) const {
  return IsPlainName(name) && EntryExists(fd(), name);
}

absl::Status Workspace::Remove(const std::string& name) const { return RemoveTree(fd(), name); }

absl::Status Workspace::RemoveIf(absl::FunctionRef<bool(const std::string&)> unwanted) const {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(fd()));
  for (const std::string& name : names) {
    if (!unwanted(name)) continue;
    // It only takes up space, and another node may still have it open.
    if (const absl::Status status = Remove(name); !status.ok())
      Log(LogLevel::kDebug, status.message());
  }
  return absl::OkStatus();
}

absl::Status Workspace::Sync(const std::string& name) const {
  if (!durable()) return absl::OkStatus();
  RETURN_IF_ERROR(SyncEntry(fd(), name, /*deep=*/true));
  RETURN_IF_ERROR(SyncEntry(fd(), "."));
  return SyncEntry(durable_parent_.get(), ".");
}

absl::Status Workspace::ChargeQuota(bool finished) {
  constexpr std::chrono::milliseconds kInterval(200);
  // The more there is to count, the more rarely, or the cost would grow with the square.
  constexpr int kFilesPerInterval = 250;
  const auto now = std::chrono::steady_clock::now();
  if (!spooled_ || (!finished && now < next_count_)) return absl::OkStatus();
  DiskUsage usage;
  RETURN_IF_ERROR(AddUsage(fd(), usage));
  next_count_ = now + kInterval * (1 + usage.files / kFilesPerInterval);
  return space_.Resize(usage.bytes);
}

}  // namespace transcoded::storage

#include "server/daemon/storage/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace transcoded::storage {

bool IsPlainName(absl::string_view name) {
  return !name.empty() && name != "." && name != ".." &&
         name.find_first_of(absl::string_view("/\0", 2)) == absl::string_view::npos;
}

UniqueFd OpenFolder(int parent, const std::string& name) {
  return UniqueFd(openat(parent, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

bool EntryExists(int folder, const std::string& name) {
  struct stat info{};
  return fstatat(folder, name.c_str(), &info, AT_SYMLINK_NOFOLLOW) == 0;
}

absl::StatusOr<UniqueFd> OpenOrMakeFolder(int parent, const std::string& name,
                                          const std::string& where) {
  const std::string what = "cannot write in " + where;
  if (mkdirat(parent, name.c_str(), 0700) != 0 && errno != EEXIST) {
    return SystemError(kOutputFailed, what);
  }
  UniqueFd folder = OpenFolder(parent, name);
  if (!folder.valid()) return SystemError(kOutputFailed, what);
  return folder;
}

absl::Status SyncEntry(int parent, const std::string& name, bool deep) {
  const UniqueFd entry(
      openat(parent, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat info{};
  // Some file systems have nothing to do for a folder, and say so with EINVAL.
  if (!entry.valid() || fstat(entry.get(), &info) != 0 ||
      (fsync(entry.get()) != 0 && !(errno == EINVAL && S_ISDIR(info.st_mode)))) {
    return SystemError(kOutputFailed, "cannot sync the job's files");
  }
  if (!deep || !S_ISDIR(info.st_mode)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<std::string> children, ListFolder(entry.get()));
  for (const std::string& child : children) RETURN_IF_ERROR(SyncEntry(entry.get(), child));
  return absl::OkStatus();
}

absl::StatusOr<UniqueFd> Duplicate(int fd) {
  UniqueFd copy(fcntl(fd, F_DUPFD_CLOEXEC, 0));
  if (!copy.valid()) return SystemError(kInternal, "cannot copy a descriptor");
  return copy;
}

absl::StatusOr<std::vector<std::string>> ListFolder(int folder) {
  dirent** entries = nullptr;
  const int count = scandirat(folder, ".", &entries, nullptr, nullptr);
  if (count < 0) return SystemError(kInternal, "cannot list a folder");
  std::vector<std::string> names;
  for (int i = 0; i < count; ++i) {
    if (IsPlainName(entries[i]->d_name)) names.emplace_back(entries[i]->d_name);
    free(entries[i]);
  }
  free(entries);
  return names;
}

absl::Status RemoveTree(int parent, const std::string& name) {
  // A cancelled task may add a file while its folder is being emptied.
  constexpr int kTries = 8;
  if (unlinkat(parent, name.c_str(), 0) == 0 || errno == ENOENT) return absl::OkStatus();
  for (int i = 0; i < kTries; ++i) {
    if (unlinkat(parent, name.c_str(), AT_REMOVEDIR) == 0 || errno == ENOENT) {
      return absl::OkStatus();
    }
    const UniqueFd folder = OpenFolder(parent, name);
    if (!folder.valid()) break;
    ASSIGN_OR_RETURN(const std::vector<std::string> children, ListFolder(folder.get()));
    for (const std::string& child : children) RETURN_IF_ERROR(RemoveTree(folder.get(), child));
  }
  return SystemError(kInternal, "cannot remove " + name);
}

}  // namespace transcoded::storage

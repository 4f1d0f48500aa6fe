#include "server/daemon/storage/media_roots.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/daemon/storage/files.h"

namespace transcoded::storage {
namespace {

namespace fs = std::filesystem;

bool IsUnder(const fs::path& path, const fs::path& root) {
  return std::mismatch(root.begin(), root.end(), path.begin(), path.end()).first == root.end();
}

// Opens a resolved path a component at a time, refusing links. One that was swapped in after the
// path was checked therefore fails the open instead of redirecting it.
UniqueFd OpenWithoutLinks(const fs::path& path, int flags) {
  UniqueFd current(open("/", O_PATH | O_CLOEXEC));
  const fs::path below = path.relative_path();
  for (auto part = below.begin(); part != below.end() && current.valid();) {
    const fs::path name = *part++;
    if (name.empty()) continue;
    const int how = part == below.end() ? flags : O_PATH | O_DIRECTORY;
    current = UniqueFd(openat(current.get(), name.c_str(), how | O_NOFOLLOW | O_CLOEXEC));
  }
  return current;
}

}  // namespace

absl::StatusOr<MediaRoots> MediaRoots::Create(const std::vector<std::string>& folders) {
  MediaRoots roots;
  for (const std::string& folder : folders) {
    std::error_code error;
    roots.roots_.push_back(fs::canonical(folder, error));
    if (error || !fs::is_directory(roots.roots_.back(), error)) {
      return Error(kInvalidSpec, absl::StrCat("--media-root ", folder, ": ",
                                              error ? error.message() : "not a folder"));
    }
  }
  return roots;
}

absl::StatusOr<fs::path> MediaRoots::Resolve(const std::string& path) const {
  if (!fs::path(path).is_absolute() || path.find('\0') != std::string::npos) {
    return Error(kPathNotAllowed, absl::StrCat("'", path, "' is not an absolute path"));
  }
  std::error_code error;
  fs::path resolved = fs::weakly_canonical(path, error);
  // The open that follows will say what is wrong, if the path is one that may be spoken of.
  if (error) resolved = fs::path(path).lexically_normal();
  for (const fs::path& root : roots_) {
    if (IsUnder(resolved, root)) return resolved;
  }
  return Error(kPathNotAllowed, absl::StrCat(path, " is not under a --media-root of the daemon"));
}

absl::StatusOr<UniqueFd> MediaRoots::OpenInput(const std::string& path) const {
  ASSIGN_OR_RETURN(const fs::path resolved, Resolve(path));
  const std::string cannot_open = "cannot open " + path;
  // O_NONBLOCK keeps a FIFO from hanging the open, and means nothing to a regular file.
  UniqueFd file = OpenWithoutLinks(resolved, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  struct stat info{};
  if (!file.valid() || fstat(file.get(), &info) != 0) {
    return SystemError(kInputNotFound, cannot_open);
  }
  if (!S_ISREG(info.st_mode)) return Error(kInputNotFound, path + " is not a regular file");
  return file;
}

absl::StatusOr<OutputFolder> MediaRoots::OpenFolderOf(const std::string& path) const {
  const fs::path file(path);
  if (!file.is_absolute()) return Resolve(path).status();
  ASSIGN_OR_RETURN(fs::path resolved, Resolve(file.parent_path()));
  if (!IsPlainName(file.filename().string())) {
    return Error(kInvalidSpec, absl::StrCat("the output ", path, " has no file name"));
  }
  const std::string cannot_open = "cannot open the folder of " + path;
  UniqueFd folder = OpenWithoutLinks(resolved, O_PATH | O_DIRECTORY);
  if (!folder.valid()) return SystemError(kOutputFailed, cannot_open);
  return OutputFolder{std::move(folder), std::move(resolved)};
}

absl::StatusOr<OutputFolder> MediaRoots::MakeFolderOf(const fs::path& path) const {
  absl::StatusOr<OutputFolder> folder = OpenFolderOf(path);
  const fs::path missing = path.parent_path();
  if (!Is(folder.status(), kOutputFailed) || missing == path) return folder;
  ASSIGN_OR_RETURN(const OutputFolder above, MakeFolderOf(missing));
  if (mkdirat(above.fd.get(), missing.filename().c_str(), 0777) != 0 && errno != EEXIST) {
    return SystemError(kOutputFailed, "cannot make the folder " + missing.string());
  }
  RETURN_IF_ERROR(SyncEntry(above.fd.get(), "."));
  return OpenFolderOf(path);
}

std::optional<PathIdentity> MediaRoots::Identify(const std::string& path) const {
  const absl::StatusOr<fs::path> resolved = Resolve(path);
  if (!resolved.ok()) return std::nullopt;
  const UniqueFd file = OpenWithoutLinks(*resolved, O_PATH);
  struct stat info{};
  if (!file.valid() || fstat(file.get(), &info) != 0) return std::nullopt;
  const bool folder = S_ISDIR(info.st_mode);
  if (!folder && (!S_ISREG(info.st_mode) || access(resolved->c_str(), R_OK) != 0)) {
    return std::nullopt;
  }
  return PathIdentity{info.st_dev, info.st_ino,
                      folder && faccessat(file.get(), ".", W_OK | X_OK, 0) == 0, folder,
                      folder ? 0 : info.st_size};
}

absl::StatusOr<std::set<std::string>> MediaRoots::List(const std::string& folder) const {
  if (folder.empty()) return std::set<std::string>(roots_.begin(), roots_.end());
  ASSIGN_OR_RETURN(const fs::path resolved, Resolve(folder));
  const UniqueFd opened = OpenWithoutLinks(resolved, O_RDONLY | O_DIRECTORY);
  if (!opened.valid()) return SystemError(kInputNotFound, "cannot list " + folder);
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(opened.get()));
  std::set<std::string> paths;
  for (const std::string& name : names) {
    if (!name.starts_with('.')) paths.insert(fs::path(folder) / name);
  }
  return paths;
}

}  // namespace transcoded::storage

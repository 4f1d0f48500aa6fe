#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/errors.h"
#include "base/unique_fd.h"

namespace transcoded::storage {

// A folder under a media root, in which output will appear.
struct OutputFolder {
  UniqueFd fd;
  std::filesystem::path path;  // Without links.
};

struct PathIdentity {
  uint64_t device_number = 0;
  uint64_t inode = 0;
  bool writable = false;
  bool folder = false;
  int64_t size_bytes = 0;  // Of a file.
};

// Opens the paths that clients name, and only those under a media root. Links are followed as long
// as they end under one. Thread-safe.
class MediaRoots {
 public:
  static absl::StatusOr<MediaRoots> Create(const std::vector<std::string>& folders);

  // A regular file, for reading.
  absl::StatusOr<UniqueFd> OpenInput(const std::string& path) const;

  // The folder that holds, or will hold, the file at `path`.
  absl::StatusOr<OutputFolder> OpenFolderOf(const std::string& path) const;
  // The same, but it makes the folders that are missing.
  absl::StatusOr<OutputFolder> MakeFolderOf(const std::filesystem::path& path) const;

  // Unset when nothing that clients may use is there.
  std::optional<PathIdentity> Identify(const std::string& path) const;

  // The paths of a folder's entries that are not hidden. With an empty path, those of the roots.
  absl::StatusOr<std::set<std::string>> List(const std::string& folder) const;

 private:
  absl::StatusOr<std::filesystem::path> Resolve(const std::string& path) const;

  std::vector<std::filesystem::path> roots_;  // Without links.
};

}  // namespace transcoded::storage

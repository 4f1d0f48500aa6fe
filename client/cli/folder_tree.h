#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace transcoded::cli {

// The media files under a folder, and where each one's output goes.
struct FolderTree {
  struct Entry {
    std::filesystem::path input;  // Both are relative.
    std::filesystem::path output;
  };

  // Each output is the input's path with `ending`, such as ".mp4" or "/index.m3u8", in place of its
  // extension, or after it where two would collide. Leaves out what is hidden or under `excluded`.
  static absl::StatusOr<FolderTree> Read(const std::filesystem::path& root,
                                         const std::filesystem::path& excluded,
                                         const std::string& ending);

  std::vector<Entry> entries;  // In order of name.
  int ignored = 0;             // Files that are not media, by their extensions.
};

// By its extension.
bool IsMediaName(const std::filesystem::path& file);

}  // namespace transcoded::cli

#pragma once

#include <sys/types.h>

#include <filesystem>
#include <set>
#include <utility>

#include "absl/status/status.h"
#include "client/cli/folder_tree.h"

namespace transcoded::cli {

// Keeps a folder run from writing over its sources, however the two folders are nested or linked.
class SourceGuard {
 public:
  SourceGuard(const std::filesystem::path& input, const std::filesystem::path& output,
              const FolderTree& tree);

  // Fails if it is a source, or would be one in the next run.
  absl::Status CheckTarget(const std::filesystem::path& target) const;
  // With the output folder inside the input folder, a file there that no run made may be a source
  // too, although it is not read.
  bool MayBeSource(const std::filesystem::path& target) const;

 private:
  // These two are without links.
  std::filesystem::path input_;
  std::filesystem::path output_;
  std::set<std::pair<dev_t, ino_t>> sources_;
};

}  // namespace transcoded::cli

#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "base/unique_fd.h"

namespace transcoded {

// Any number of files that take their names only once all are whole. They wait in a hidden folder,
// and only one is open at a time. Not thread-safe.
class StagedFiles {
 public:
  explicit StagedFiles(std::filesystem::path folder) : folder_(std::move(folder)) {}
  StagedFiles(const StagedFiles&) = delete;
  StagedFiles& operator=(const StagedFiles&) = delete;
  // Discards the files that were not published.
  ~StagedFiles();

  bool empty() const { return names_.empty(); }

  // `name` must be a file name without a folder. A file's pieces come together.
  absl::Status Append(const std::string& name, absl::string_view bytes);

  // Ends the files, with the permissions of those that they will replace, and adds their targets.
  absl::Status Stage(std::vector<std::filesystem::path>& targets);
  // After Stage: replaces older files of the same names, in the order of their coming.
  absl::Status Publish();
  // Only the one that was written last.
  absl::Status Publish(const std::string& name);

 private:
  absl::Status Open(const std::string& name);
  absl::Status Close();
  absl::Status PrepareFrom(size_t first) const;
  absl::Status MoveFrom(size_t first);
  absl::Status Failure(const std::string& name) const;

  std::filesystem::path folder_;
  std::filesystem::path hidden_;  // Empty until the first file.
  std::vector<std::string> names_;
  std::string open_name_;
  UniqueFd open_file_;
};

}  // namespace transcoded

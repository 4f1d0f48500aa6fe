#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "base/unique_fd.h"

namespace transcoded {

// Any number of files that take their names only once all are whole. They wait in a hidden folder,
// and only one is open at a time. Not thread-safe.
class StagedStills {
 public:
  explicit StagedStills(std::filesystem::path folder) : folder_(std::move(folder)) {}
  StagedStills(const StagedStills&) = delete;
  StagedStills& operator=(const StagedStills&) = delete;
  // Discards the files that were not published.
  ~StagedStills();

  bool empty() const { return names_.empty(); }

  // `name` must be a file name without a folder.
  absl::Status Append(const std::string& name, absl::string_view bytes);

  // Replaces older files of the same names, keeping their permissions.
  absl::Status Publish();

 private:
  absl::Status Open(const std::string& name);
  absl::Status Close();
  absl::Status Failure(const std::string& name) const;

  std::filesystem::path folder_;
  std::filesystem::path hidden_;  // Empty until the first file.
  std::set<std::string> names_;
  std::string open_name_;
  UniqueFd open_file_;
};

}  // namespace transcoded

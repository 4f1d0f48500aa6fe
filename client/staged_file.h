#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/unique_fd.h"

namespace transcoded {

// A file that takes its name only once it is whole. Not thread-safe.
class StagedFile {
 public:
  static absl::StatusOr<std::unique_ptr<StagedFile>> Create(const std::filesystem::path& target);

  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  // Discards the file unless it was published.
  ~StagedFile();

  const std::filesystem::path& target() const { return target_; }

  absl::Status Append(absl::string_view bytes);
  // After the last Append, for a copy: takes the original's dates and permissions, and syncs.
  absl::Status FinishCopyOf(const struct stat& original);

  // Ends the file, with the target's permissions. Only the rename is then left to fail.
  absl::Status Close();
  // After Close: replaces the target.
  absl::Status Publish();

 private:
  explicit StagedFile(const std::filesystem::path& target);

  absl::Status Failure() const;

  std::filesystem::path target_;
  std::filesystem::path temporary_;
  bool temporary_exists_ = false;
  UniqueFd fd_;
};

}  // namespace transcoded

#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"
#include "client/location.h"
#include "client/waiter.h"

namespace transcoded {

// An open input. Not thread-safe.
class Input {
 public:
  // Does not wait for a FIFO's writer.
  static absl::StatusOr<Input> Open(const Location& location);

  // The real path of a regular file that was given by name; otherwise empty.
  const std::filesystem::path& path() const { return path_; }

  // Zero when it is not known.
  int64_t size() const { return S_ISREG(status_.st_mode) ? status_.st_size : 0; }

  // As it was opened. Null unless it is a regular file.
  const struct stat* status() const { return S_ISREG(status_.st_mode) ? &status_ : nullptr; }

  // Whether writing to `output` would change this input.
  bool IsAt(const Location& output) const;

  // Whether it is a file in the folder, although it was not given by name.
  bool IsUnnamedIn(const std::filesystem::path& folder) const;

  // Once it has been read: fails if it is a file that was written to or replaced meanwhile.
  absl::Status CheckUnchanged() const;

  // Returns the next bytes as soon as there are any, and none at the end.
  absl::StatusOr<std::string> Read(const Waiter& waiter);

 private:
  Input() = default;

  UniqueFd fd_;
  std::string label_;
  std::filesystem::path path_;
  struct stat status_{};
};

}  // namespace transcoded

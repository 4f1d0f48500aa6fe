#pragma once

#include <filesystem>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "base/unique_fd.h"

namespace transcoded {

// A live stream's one file. It cannot be made again, so it has a name from its first byte, and
// stays however the stream or this process ends. If an earlier file has the target's name, the
// recording lies beside it until it is complete. Not thread-safe.
class Recording {
 public:
  explicit Recording(std::filesystem::path target) : target_(std::move(target)) {}

  absl::Status Append(absl::string_view bytes);

  // The stream has ended as it should: the recording takes the target's name.
  absl::Status Finish();

  // It has not. Returns where the recording is, or nothing if it was too short to play.
  std::filesystem::path Abandon();

 private:
  absl::Status Create();
  absl::Status Failure() const;

  std::filesystem::path target_;
  // Empty until the first bytes.
  std::filesystem::path path_;
  UniqueFd file_;
  size_t size_ = 0;
};

}  // namespace transcoded

#pragma once

#include <filesystem>
#include <string>
#include <utility>

#include "absl/status/status.h"

namespace transcoded::fleet {

// Remembers which GPUs are drained, as an empty file for each UUID, so that a restart does not put
// them back in service. Thread-safe.
class DrainRecord {
 public:
  // With an empty path it remembers nothing.
  explicit DrainRecord(std::filesystem::path folder) : folder_(std::move(folder)) {}

  bool IsDrained(const std::string& uuid) const;

  // The change is on disk when it returns.
  absl::Status Set(const std::string& uuid, bool drained) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace transcoded::fleet

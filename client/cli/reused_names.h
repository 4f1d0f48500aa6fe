#pragma once

// A camera gives a new video an old one's name, and what was made of the old one may by then be all
// that is left of it.

#include <cstdint>
#include <filesystem>
#include <string>

#include "absl/status/status.h"
#include "client/waiter.h"

namespace transcoded::cli {

inline constexpr const char* kReplacedFolder = ".transcoded-replaced";

// Stands for a file's first `size` bytes, by both their ends. Empty if it cannot be read.
std::string SampleOf(const std::filesystem::path& file, int64_t size);

// Whether it is the file that was sampled, with at most a new date or more at its end.
bool StillMatches(const std::filesystem::path& file, const std::string& sample);

// Gives `target`, which is relative to `folder`, a second name under kReplacedFolder.
absl::Status KeepAside(const std::filesystem::path& folder, const std::filesystem::path& target,
                       const Waiter& waiter);

}  // namespace transcoded::cli

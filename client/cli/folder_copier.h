#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "client/waiter.h"

namespace transcoded::cli {

// Copies a file with its dates and permissions, and makes its folder. The copy takes its name only
// once it is whole and on the disk.
absl::Status CopyWhole(const std::filesystem::path& from, const std::filesystem::path& to,
                       const Waiter& waiter);

// False if either cannot be read.
bool HaveSameBytes(const std::filesystem::path& one, const std::filesystem::path& other,
                   const Waiter& waiter);

}  // namespace transcoded::cli

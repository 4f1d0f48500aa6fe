#pragma once

#include <filesystem>
#include <variant>

namespace transcoded {

// An open descriptor, which stays the caller's.
struct Descriptor {
  int fd = -1;
};

// Where bytes come from or go to. A path may name a FIFO or a device.
using Location = std::variant<std::filesystem::path, Descriptor>;

}  // namespace transcoded

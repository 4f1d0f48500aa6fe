#pragma once

#include <filesystem>
#include <string>
#include <variant>

namespace transcoded {

// An open descriptor, which stays the caller's.
struct Descriptor {
  int fd = -1;
};

// A place that the daemon reads or writes itself, such as "https://..." or "s3://...".
struct Url {
  std::string text;
};

// Where bytes come from or go to. A path may name a FIFO or a device.
using Location = std::variant<std::filesystem::path, Descriptor, Url>;

}  // namespace transcoded

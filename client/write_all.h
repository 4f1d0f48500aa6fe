#pragma once

#include <unistd.h>

#include <cerrno>

#include "absl/strings/string_view.h"

namespace transcoded {

// To a regular file. False, with errno set, on a failure.
inline bool WriteAll(int file, absl::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(file, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

}  // namespace transcoded

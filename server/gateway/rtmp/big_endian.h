#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace transcoded::rtmp {

// Of at most eight bytes.
inline uint64_t FromBigEndian(absl::string_view bytes) {
  uint64_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

// The lowest `size` bytes of `value`.
inline std::string BigEndian(uint64_t value, int size) {
  std::string bytes;
  while (size-- > 0) bytes.push_back(static_cast<char>(value >> (8 * size)));
  return bytes;
}

}  // namespace transcoded::rtmp

#pragma once

// Steps through MP4's boxes, for the readers of containers' headers.

#include <algorithm>
#include <optional>
#include <string_view>

#include "codec/media/container_headers.h"

namespace transcoded::media {

// Bounds the reads for a file of countless tiny elements.
inline constexpr int kMostSiblings = 1024;

// The contents of an MP4 box or a Matroska element.
struct Extent {
  int64_t begin = 0;
  int64_t end = 0;
};

inline constexpr Extent kWholeInput{0, int64_t{1} << 60};

struct Element {
  uint64_t type = 0;
  Extent contents;
};

// Zero past the end of the input.
inline uint64_t BigEndianAt(const HeaderReader& read, int64_t offset, int64_t length) {
  const std::vector<uint8_t> bytes = read(offset, std::clamp<int64_t>(length, 0, sizeof(uint64_t)));
  uint64_t value = 0;
  for (const uint8_t byte : bytes) value = value << 8 | byte;
  return std::ssize(bytes) == length ? value : 0;
}

constexpr uint64_t FourCc(std::string_view name) {
  uint64_t value = 0;
  for (const char letter : name) value = value << 8 | static_cast<uint8_t>(letter);
  return value;
}

// A length that overruns the parent, as an unknown one does, ends with it.
inline Extent Within(Extent parent, int64_t begin, uint64_t length) {
  const auto room = static_cast<uint64_t>(std::max<int64_t>(parent.end - begin, 0));
  return {begin, begin + static_cast<int64_t>(std::min(length, room))};
}

inline std::optional<Element> FirstBox(const HeaderReader& read, Extent in) {
  const uint64_t head = BigEndianAt(read, in.begin, 8);
  const bool is_large = head >> 32 == 1;
  const uint64_t size = is_large ? BigEndianAt(read, in.begin + 8, 8) : head >> 32;
  const int header = is_large ? 16 : 8;
  if (head == 0 || (size != 0 && size < static_cast<uint64_t>(header))) return std::nullopt;
  // A size of zero, which means "to the end", wraps round to the same effect.
  return Element{head & UINT32_MAX, Within(in, in.begin + header, size - header)};
}

}  // namespace transcoded::media

#pragma once

#include <algorithm>
#include <charconv>
#include <map>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"

namespace transcoded::channel {

// By their names in lower case.
using Attributes = std::map<std::string, std::string>;

// Reads NAME=VALUE and NAME="VALUE", as HLS, SDP and RTSP list them. A name may stand alone.
inline Attributes ReadAttributes(absl::string_view text, char separator) {
  const auto take_until = [&](size_t end) {
    const absl::string_view taken = text.substr(0, end);
    text.remove_prefix(taken.size());
    return taken;
  };
  const char name_ends[] = {'=', separator, '\0'};
  Attributes attributes;
  while (!text.empty()) {
    const absl::string_view name = take_until(text.find_first_of(name_ends));
    absl::string_view value;
    if (absl::ConsumePrefix(&text, "=\"")) {
      value = take_until(text.find('"'));
    } else if (absl::ConsumePrefix(&text, "=")) {
      value = absl::StripAsciiWhitespace(take_until(text.find(separator)));
    }
    attributes[absl::AsciiStrToLower(absl::StripAsciiWhitespace(name))] = std::string(value);
    take_until(std::min(text.find(separator), text.size()) + 1);
  }
  return attributes;
}

// `otherwise` unless the text is a whole number from 0 to `most`.
template <class Number>
Number NumberOr(absl::string_view text, Number otherwise, Number most) {
  Number number = 0;
  return absl::SimpleAtoi(text, &number) && number >= 0 && number <= most ? number : otherwise;
}

// Unset unless the text is pairs of hexadecimal digits.
inline std::optional<std::string> BytesOfHex(absl::string_view text) {
  std::string bytes;
  for (; text.size() >= 2; text.remove_prefix(2)) {
    unsigned char byte = 0;
    const char* digits = text.data();
    if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) break;
    bytes += static_cast<char>(byte);
  }
  return text.empty() ? std::optional(bytes) : std::nullopt;
}

}  // namespace transcoded::channel

#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/string_view.h"

namespace transcoded {

// A file name with a place for a number: "%d", or "%05d" for at least five digits. Any other '%'
// is an ordinary character.
class NamePattern {
 public:
  // Unset when the name has no such place.
  static std::optional<NamePattern> Parse(absl::string_view name) {
    for (size_t at = name.find('%'); at != absl::string_view::npos; at = name.find('%', at + 1)) {
      const absl::string_view rest = name.substr(at + 1);
      const bool padded =
          rest.size() >= 3 && rest[0] == '0' && absl::ascii_isdigit(rest[1]) && rest[2] == 'd';
      if (!padded && (rest.empty() || rest[0] != 'd')) continue;
      return NamePattern(name.substr(0, at), padded ? rest[1] - '0' : 0,
                         rest.substr(padded ? 3 : 1));
    }
    return std::nullopt;
  }

  std::string Name(int64_t number) const {
    const std::string digits = std::to_string(number);
    return before_ + std::string(width_ - std::min(width_, digits.size()), '0') + digits + after_;
  }

  // Whether Name gives this for some number.
  bool Matches(absl::string_view name) const {
    constexpr size_t kMostDigits = 18;
    const size_t fixed = before_.size() + after_.size();
    if (name.size() <= fixed || name.size() > fixed + kMostDigits) return false;
    const std::string digits(name.substr(before_.size(), name.size() - fixed));
    return std::all_of(digits.begin(), digits.end(), absl::ascii_isdigit) &&
           Name(std::stoll(digits)) == name;
  }

 private:
  NamePattern(absl::string_view before, size_t width, absl::string_view after)
      : before_(before), width_(width), after_(after) {}

  std::string before_;
  size_t width_;
  std::string after_;
};

}  // namespace transcoded

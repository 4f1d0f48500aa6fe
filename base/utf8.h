#pragma once

#include <utf8.h>

#include <cstdint>
#include <iterator>
#include <string>

#include "absl/strings/string_view.h"

namespace transcoded {

// The text, with this character in place of each sequence that is not UTF-8.
inline std::string ReplaceInvalidUtf8(absl::string_view text, uint32_t replacement) {
  std::string repaired;
  // The space ends a sequence that was cut short, at which older versions of the library throw.
  const std::string ended = std::string(text) + ' ';
  utf8::replace_invalid(ended.begin(), ended.end(), std::back_inserter(repaired), replacement);
  repaired.pop_back();
  return repaired;
}

}  // namespace transcoded

#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace transcoded {

// The number of letters to add, drop, change or swap with the next to turn one word into the
// other, ignoring case.
inline size_t EditDistance(absl::string_view from, absl::string_view to) {
  const auto same = [&](size_t i, size_t j) {
    return absl::ascii_tolower(from[i - 1]) == absl::ascii_tolower(to[j - 1]);
  };
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above;
  for (size_t i = 1; i <= from.size(); ++i) {
    const std::vector<size_t> two_above = std::exchange(above, row);
    row[0] = i;
    for (size_t j = 1; j <= to.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

// "; did you mean NAME?" for the name nearest to `typed`, or nothing when none is near.
inline std::string DidYouMean(absl::string_view typed, const std::vector<std::string>& names) {
  const std::string* nearest = nullptr;
  // Two slips in a short word usually make it another word.
  const size_t letters = std::ranges::count_if(typed, absl::ascii_isalnum);
  const size_t most_slips = letters < 8 ? 1 : 2;
  size_t least = most_slips + 1;
  for (const std::string& name : names) {
    size_t distance = EditDistance(typed, name);
    // A name cut short is near however much of it is missing.
    if (letters > 2 && absl::StartsWith(name, typed)) distance = std::min(distance, most_slips);
    if (distance < least) {
      least = distance;
      nearest = &name;
    }
  }
  return nearest != nullptr ? absl::StrCat("; did you mean ", *nearest, "?") : "";
}

}  // namespace transcoded

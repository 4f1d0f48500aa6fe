#include "codec/h264/level_writer.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace transcoded::h264 {
namespace {

struct BlockSyntax {
  int first;
  int count;
  // The first contexts of significant_coeff_flag, last_significant_coeff_flag and
  // coeff_abs_level_minus1.
  int significant;
  int last;
  int size;
};

// By BlockKind.
constexpr BlockSyntax kBlockSyntax[] = {
    {0, 16, 105, 166, 227},
    {1, 15, 120, 181, 237},
    {0, 16, 134, 195, 247},
    {0, 4, 149, 210, 257},
    {1, 15, 152, 213, 266},
    {0, 64, kFirst8x8Context + 3, kFirst8x8Context + 18, kFirst8x8Context + 27}};

// Table 9-43 of the standard. The places of an 8x8 block share their contexts.
constexpr uint8_t kSignificant8x8[63] = {
    0,  1,  2, 3, 4, 5,  5,  4,  4,  3, 3, 4,  4,  4,  5,  5,  4,  4,  4,  4,  3,
    3,  6,  7, 7, 7, 8,  9,  10, 9,  8, 7, 7,  6,  11, 12, 13, 11, 6,  7,  8,  9,
    14, 10, 9, 8, 6, 11, 12, 13, 11, 6, 9, 14, 10, 9,  11, 12, 13, 11, 14, 10, 12};
constexpr uint8_t kLast8x8[63] = {0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2,
                                  2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3, 3, 4, 4,
                                  4, 4, 4, 4, 4, 4, 5, 5, 5, 5, 6, 6, 6, 6, 7, 7, 7, 7, 8, 8, 8};

// `end` is a multiple of four.
int LastLevel(const int16_t* levels, int end) {
  uint64_t four = 0;
  while (four == 0 && end > 0) {
    end -= 4;
    std::memcpy(&four, levels + end, sizeof four);
  }
  return end + (static_cast<int>(std::bit_width(four)) - 1) / 16;
}

}  // namespace

void WriteLevels(CabacEncoder& cabac, BlockKind kind, const int16_t* levels) {
  const BlockSyntax& syntax = kBlockSyntax[static_cast<size_t>(kind)];
  const int last = LastLevel(levels, syntax.first + syntax.count) - syntax.first;
  levels += syntax.first;
  int16_t nonzero[64];
  int count = 0;
  const bool large = kind == BlockKind::kLuma8x8;
  for (int i = 0; i <= last; ++i) {
    // That the block's final place has a level goes without saying.
    const bool implied = i == syntax.count - 1;
    if (!implied)
      cabac.Encode(syntax.significant + (large ? kSignificant8x8[i] : i), levels[i] != 0);
    if (levels[i] == 0) continue;
    nonzero[count++] = levels[i];
    if (!implied) cabac.Encode(syntax.last + (large ? kLast8x8[i] : i), i == last);
  }

  constexpr int kLongestPrefix = 14;
  const int most_larger = kind == BlockKind::kChromaDc ? 3 : 4;
  int ones = 0;
  int larger = 0;
  while (count-- > 0) {
    const int excess = std::abs(nonzero[count]) - 1;
    cabac.Encode(syntax.size + (larger > 0 ? 0 : std::min(ones + 1, 4)), excess > 0);
    if (excess == 0) {
      ++ones;
    } else {
      const int context = syntax.size + 5 + std::min(larger++, most_larger);
      for (int i = 1; i <= std::min(excess, kLongestPrefix - 1); ++i)
        cabac.Encode(context, i < excess);
      if (excess >= kLongestPrefix) cabac.ExpGolomb(0, excess - kLongestPrefix);
    }
    cabac.Bypass(1, nonzero[count] < 0 ? 1 : 0);
  }
}

}  // namespace transcoded::h264

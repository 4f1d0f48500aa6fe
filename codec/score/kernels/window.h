#pragma once

#include "codec/score/kernels/tile.h"

namespace transcoded::score {

// A Gaussian of 2 * Radius + 1 taps whose deviation is a fifth of that, in the 16-bit fractions
// that the model's features use. The radius is 8, 4, 2 or 1.
template <int Radius>
TRANSCODED_TILE float WindowWeight(int distance) {
  constexpr int kOf8[] = {7784, 7455, 6547, 5274, 3896, 2640, 1640, 935, 489};
  constexpr int kOf4[] = {14692, 12590, 7925, 3663, 1244};
  constexpr int kOf2[] = {26386, 16004, 3571};
  constexpr int kOf1[] = {43728, 10904};
  const int* weights = Radius == 8 ? kOf8 : Radius == 4 ? kOf4 : Radius == 2 ? kOf2 : kOf1;
  return static_cast<float>(weights[distance]) / 65536;
}

// The weighted mean of `at(offset)`, for offsets from -Radius to Radius.
template <int Radius, class At>
TRANSCODED_TILE float Blur(At at) {
  float sum = WindowWeight<Radius>(0) * at(0);
  TRANSCODED_UNROLL
  for (int distance = 1; distance <= Radius; ++distance)
    sum += WindowWeight<Radius>(distance) * (at(-distance) + at(distance));
  return sum;
}

}  // namespace transcoded::score

#pragma once

// Judges pictures as posters. Pure.

#include <array>
#include <cstdint>
#include <span>

#include "codec/plan/geometry.h"

namespace transcoded::pipeline {

struct PosterCandidate {
  Micros time{0};
  // Nearly black, nearly white, or of one shade.
  bool blank = false;
  double sharpness = 0;
  // The share of its pixels in each band of brightness.
  std::array<float, 16> histogram{};
};

// `luma` has the full range, and no padding between its rows.
PosterCandidate DescribeCandidate(Micros time, std::span<const uint8_t> luma, plan::Size size);

// The one that is sharpest and most like the others. It is blank only if all are. There must be
// one at least.
PosterCandidate BestPoster(std::span<const PosterCandidate> candidates);

}  // namespace transcoded::pipeline

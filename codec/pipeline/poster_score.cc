#include "codec/pipeline/poster_score.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace transcoded::pipeline {
namespace {

// Of 255.
constexpr double kDarkestMean = 20;
constexpr double kBrightestMean = 245;
constexpr double kLeastDeviation = 6;

}  // namespace

PosterCandidate DescribeCandidate(Micros time, std::span<const uint8_t> luma, plan::Size size) {
  PosterCandidate candidate{.time = time};
  const double count = 1.0 * (size.width - 2) * (size.height - 2);
  double mean = 0;
  double mean_square = 0;
  for (int y = 1; y + 1 < size.height; ++y) {
    for (int x = 1; x + 1 < size.width; ++x) {
      const int at = y * size.width + x;
      const int value = luma[at];
      const int around =
          luma[at - 1] + luma[at + 1] + luma[at - size.width] + luma[at + size.width];
      candidate.sharpness += std::abs(4 * value - around) / count;
      ++candidate.histogram[value / 16];
      mean += value / count;
      mean_square += value * value / count;
    }
  }
  for (float& share : candidate.histogram) share /= static_cast<float>(count);
  candidate.blank = mean < kDarkestMean || mean > kBrightestMean ||
                    mean_square - mean * mean < kLeastDeviation * kLeastDeviation;
  return candidate;
}

PosterCandidate BestPoster(std::span<const PosterCandidate> candidates) {
  std::vector<PosterCandidate> field(candidates.begin(), candidates.end());
  if (!std::ranges::all_of(field, &PosterCandidate::blank)) {
    std::erase_if(field, [](const PosterCandidate& one) { return one.blank; });
  }
  decltype(PosterCandidate::histogram) typical{};
  for (const PosterCandidate& one : field) {
    for (size_t band = 0; band < typical.size(); ++band)
      typical[band] += one.histogram[band] / field.size();
  }
  return std::ranges::max(field, {}, [&](const PosterCandidate& one) {
    double likeness = 0;
    for (size_t band = 0; band < typical.size(); ++band)
      likeness += std::min(typical[band], one.histogram[band]);
    // Noise is sharp too, so being typical counts for more.
    return likeness * likeness * std::sqrt(one.sharpness);
  });
}

}  // namespace transcoded::pipeline

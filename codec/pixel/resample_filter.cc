#include "codec/pixel/resample_filter.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace transcoded::pixel {
namespace {

constexpr double kLobes = 3;

double Lanczos(double distance) {
  const double angle = std::numbers::pi * std::abs(distance);
  if (angle < 1e-9) return 1;
  if (std::abs(distance) >= kLobes) return 0;
  return kLobes * std::sin(angle) * std::sin(angle / kLobes) / (angle * angle);
}

// Keys's cubic, with a slope of -0.6 at one sample's distance.
double Bicubic(double distance) {
  constexpr double kSlope = -0.6;
  const double x = std::abs(distance);
  if (x < 1) return ((kSlope + 2) * x - (kSlope + 3)) * x * x + 1;
  return x < 2 ? kSlope * (x - 1) * (x - 2) * (x - 2) : 0;
}

// How far sample 0 lies from the picture's edge, in luma samples.
double FirstCentre(Axis axis) { return axis.cosited ? 0.5 : axis.subsampling / 2.0; }

}  // namespace

Filter MakeFilter(Axis source, Axis target, Interpolation interpolation) {
  const bool bicubic = interpolation == Interpolation::kBicubic;
  const double radius = bicubic ? 2 : kLobes;
  const int count = target.Length();
  const int length = source.Length();
  const double scale = static_cast<double>(source.luma_length) / target.luma_length;
  const double stride = scale * target.subsampling / source.subsampling;
  const double offset = (FirstCentre(target) * scale - FirstCentre(source)) / source.subsampling;
  const double widening = std::max(1.0, stride);
  const bool identity = stride == 1 && offset == 0;
  const int reach = identity ? 1 : static_cast<int>(std::ceil(2 * radius * widening));

  Filter filter{.taps = std::min(reach, length)};
  filter.first.resize(count);
  filter.weights.resize(static_cast<size_t>(filter.taps) * count);
  std::vector<double> weights(filter.taps);
  for (int i = 0; i < count; ++i) {
    const double centre = offset + i * stride;
    const int leftmost =
        identity ? i : static_cast<int>(std::floor(centre - radius * widening)) + 1;
    const int first = filter.first[i] = std::clamp(leftmost, 0, length - filter.taps);
    std::fill(weights.begin(), weights.end(), 0);
    double sum = 0;
    for (int at = leftmost; at < leftmost + reach; ++at) {
      const double weight = (bicubic ? Bicubic : Lanczos)((at - centre) / widening);
      // Beyond an edge, the edge's sample repeats.
      weights[std::clamp(at, 0, length - 1) - first] += weight;
      sum += weight;
    }
    for (int tap = 0; tap < filter.taps; ++tap) {
      filter.weights[tap * count + i] = static_cast<float>(weights[tap] / sum);
    }
  }
  return filter;
}

}  // namespace transcoded::pixel

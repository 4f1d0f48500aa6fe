#pragma once

#include <cstdint>
#include <vector>

namespace transcoded::pixel {

// One axis of one plane, before and after scaling.
struct Axis {
  // The length in luma samples.
  int luma_length = 0;
  // Luma samples for each of this plane's.
  int subsampling = 1;
  // Each sample lies on its first luma sample, not in the middle of its group.
  bool cosited = false;

  int Length() const { return (luma_length + subsampling - 1) / subsampling; }
};

// Weights laid out as FilterView describes. No tap reaches outside the source.
struct Filter {
  int taps = 0;
  std::vector<int32_t> first;
  std::vector<float> weights;
};

// Lanczos has three lobes. Bicubic is swscale's, by which VMAF's users enlarge a picture.
enum class Interpolation { kLanczos, kBicubic };

// It is widened when shrinking, so that nothing aliases.
Filter MakeFilter(Axis source, Axis target, Interpolation interpolation);

}  // namespace transcoded::pixel

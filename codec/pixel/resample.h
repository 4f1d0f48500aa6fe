#pragma once

#include "codec/pixel/plane.h"

namespace transcoded::pixel {

// Target sample i is the sum over t of weights[t * count + i] * source[first[i] + t].
struct FilterView {
  uint64_t first;    // int32_t[count]
  uint64_t weights;  // float[taps * count]
  int taps;
  int count;
};

// Filters a picture along one axis. Two passes scale it.
struct Resample {
  static constexpr const char* kKernel = "TranscodedResample";
  static constexpr int kLayers = kPlaneCount;

  Planes source;
  Planes target;
  FilterView luma;
  FilterView chroma;
  int vertical;

  TRANSCODED_PIXEL void operator()(int x, int y, int layer) const {
    const Plane& to = target.plane[layer];
    if (!Contains(to, x, y)) return;
    const Plane& from = source.plane[layer];
    const FilterView& filter = layer == 0 ? luma : chroma;
    const int position = vertical != 0 ? y : x;
    const int first = reinterpret_cast<const int32_t*>(filter.first)[position];
    const uint64_t start = vertical != 0 ? AddressOf(from, x, first) : AddressOf(from, first, y);
    const int step = vertical != 0 ? from.y_step : from.x_step;
    const float sum = IsWide(from) ? Convolve<uint16_t>(start, step, filter, position)
                                   : Convolve<uint8_t>(start, step, filter, position);
    Store(to, x, y, sum * static_cast<float>(ScaleOf(from)));
  }

  template <class Sample>
  static TRANSCODED_PIXEL float Convolve(uint64_t address, int64_t step, const FilterView& filter,
                                         int position) {
    const float* weights = reinterpret_cast<const float*>(filter.weights) + position;
    float sum = 0;
    for (int tap = 0; tap < filter.taps; ++tap, address += step) {
      sum += weights[tap * filter.count] *
             static_cast<float>(*reinterpret_cast<const Sample*>(address));
    }
    return sum;
  }
};

}  // namespace transcoded::pixel

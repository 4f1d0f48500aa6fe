#pragma once

#include "codec/pixel/plane.h"

namespace transcoded::pixel {

// Paints a picture black.
struct Fill {
  static constexpr const char* kKernel = "TranscodedFill";
  static constexpr int kLayers = kPlaneCount;

  Planes target;
  bool full_range;

  TRANSCODED_PIXEL void operator()(int x, int y, int layer) const {
    const Plane& plane = target.plane[layer];
    const float black = full_range ? 0 : kBlackLuma;
    if (Contains(plane, x, y)) Store(plane, x, y, layer == 0 ? black : kNeutralChroma);
  }
};

}  // namespace transcoded::pixel

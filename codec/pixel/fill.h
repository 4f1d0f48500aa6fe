#pragma once

#include "codec/pixel/plane.h"

namespace transcoded::pixel {

// Paints a limited-range picture black.
struct Fill {
  static constexpr const char* kKernel = "TranscodedFill";
  static constexpr int kLayers = kPlaneCount;

  Planes target;

  TRANSCODED_PIXEL void operator()(int x, int y, int layer) const {
    const Plane& plane = target.plane[layer];
    if (Contains(plane, x, y)) Store(plane, x, y, layer == 0 ? kBlackLuma : kNeutralChroma);
  }
};

}  // namespace transcoded::pixel

#pragma once

#include "codec/pixel/plane.h"

namespace transcoded::pixel {

// Draws graphics on a picture, in place. All three have the same size and subsampling.
struct Blend {
  static constexpr const char* kKernel = "TranscodedBlend";
  static constexpr int kLayers = kPlaneCount;

  // How much of the picture shows through, and the graphics' colour times their opacity.
  Planes transparency;
  Planes tint;
  Planes target;

  TRANSCODED_PIXEL void operator()(int x, int y, int layer) const {
    const Plane& plane = target.plane[layer];
    if (!Contains(plane, x, y)) return;
    const int through = Load(transparency.plane[layer], x, y);
    if (through == 65535) return;
    const float kept = static_cast<float>(Load(plane, x, y)) * static_cast<float>(through);
    Store(plane, x, y, kept * (1.0F / 65535) + static_cast<float>(Load(tint.plane[layer], x, y)));
  }
};

// Takes a picture towards black. It may work in place, and at a level of 1 it only copies.
struct Dim {
  static constexpr const char* kKernel = "TranscodedDim";
  static constexpr int kLayers = kPlaneCount;

  Planes source;
  Planes target;
  float level;
  float black_luma;

  TRANSCODED_PIXEL void operator()(int x, int y, int layer) const {
    const Plane& plane = target.plane[layer];
    if (!Contains(plane, x, y)) return;
    const float black = layer == 0 ? black_luma : kNeutralChroma;
    Store(plane, x, y,
          black + (static_cast<float>(Load(source.plane[layer], x, y)) - black) * level);
  }
};

}  // namespace transcoded::pixel

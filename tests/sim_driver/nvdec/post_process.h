#pragma once

#include <cstddef>
#include <cstdint>

#include "tests/sim_driver/machine/faults.h"
#include "tests/sim_driver/nvdec/picture.h"

namespace transcoded::sim {

struct Rectangle {
  int left = 0;
  int top = 0;
  int right = 0;
  int bottom = 0;

  Size size() const { return {right - left, bottom - top}; }
};

// How a decoder turns a decoded picture into an output surface.
struct OutputLayout {
  cudaVideoSurfaceFormat format;
  Rectangle crop;
  Size target;
  Rectangle placement;  // Where in the target the cropped picture goes.

  bool planar() const;
  int sample_bytes() const;
  size_t pitch() const;
  size_t bytes() const;
};

enum class Field { kBoth, kTop, kBottom };

// Crops, scales (nearest neighbour) and, for a single field, doubles its rows.
void PostProcess(const AVFrame& frame, const OutputLayout& layout, Field field, uint8_t* surface);

}  // namespace transcoded::sim

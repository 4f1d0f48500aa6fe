#pragma once

#include "codec/score/kernels/tile.h"

namespace transcoded::score {

// Turns the luma of the reference, of the distorted picture and of the reference before into
// floats.
struct Expand {
  static constexpr const char* kKernel = "TranscodedScoreExpand";
  static constexpr int kPictures = 3;
  static constexpr int kWidth = 256;
  static constexpr int kHeight = 8;
  struct Scratch {};

  // Their samples lie side by side.
  pixel::Plane source[kPictures];
  FloatPlane target[kPictures];

  Grid grid() const { return GridOver(target[0].width, target[0].height, kWidth, kHeight); }

  TRANSCODED_TILE void Run(int column, int row, Scratch& /*scratch*/) const {
    TRANSCODED_UNROLL
    for (int i = 0; i < kPictures; ++i) {
      if (pixel::IsWide(source[i])) {
        Convert<uint16_t>(source[i], target[i], column * kWidth, row * kHeight);
      } else {
        Convert<uint8_t>(source[i], target[i], column * kWidth, row * kHeight);
      }
    }
  }

  template <class Sample>
  TRANSCODED_TILE static void Convert(pixel::Plane from, FloatPlane to, int left, int top) {
    const float scale = static_cast<float>(pixel::ScaleOf(from)) / 256;
    ForEach<kWidth, kHeight>(
        [&](int x, int y) TRANSCODED_BODY {
          const auto* line = reinterpret_cast<const Sample*>(pixel::AddressOf(from, left, top + y));
          (&to.At(left, top + y))[x] = static_cast<float>(line[x]) * scale - 128;
        },
        to.width - left, to.height - top);
  }
};

}  // namespace transcoded::score

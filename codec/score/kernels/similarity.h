#pragma once

#include "codec/score/kernels/tile.h"

namespace transcoded::score {

// One plane's squared error, and its SSIM as FFmpeg takes it: over windows of 8x8 samples, one at
// every fourth sample.
struct Similarity {
  static constexpr const char* kKernel = "TranscodedScoreSimilarity";
  static constexpr int kBlock = 4;
  // In blocks. A tile's last column and row are also the next tile's first.
  static constexpr int kWidth = 32;
  static constexpr int kHeight = 16;
  static constexpr int kTotals = 2;
  struct Sums {
    int reference;
    int distorted;
    int64_t squares;
    int64_t products;
  };
  struct Scratch {
    Sums block[kHeight][kWidth];
  };

  pixel::Plane reference;
  pixel::Plane distorted;
  // The greatest sample, on the 16-bit scale.
  float peak;
  // These gain the squared errors, on that scale, and the windows' SSIM.
  double* totals;

  Grid grid() const {
    return GridOver(reference.width, reference.height, kBlock * (kWidth - 1),
                    kBlock * (kHeight - 1));
  }

  TRANSCODED_TILE void Run(int column, int row, Scratch& scratch) const {
    const int left = column * (kWidth - 1);
    const int top = row * (kHeight - 1);
    AddUp<kWidth, kHeight, 1>(totals, [&](int x, int y) TRANSCODED_BODY {
      const Sums sums = scratch.block[y][x] = SumBlock(kBlock * (left + x), kBlock * (top + y));
      const bool own = x < kWidth - 1 && y < kHeight - 1;
      return Terms<1>{{own ? static_cast<float>(sums.squares - 2 * sums.products) : 0}};
    });
    const int columns = reference.width / kBlock - 1 - left;
    const int rows = reference.height / kBlock - 1 - top;
    AddUp<kWidth - 1, kHeight - 1, 1>(totals + 1, [&](int x, int y) TRANSCODED_BODY {
      return Terms<1>{{x < columns && y < rows ? SsimAt(x, y, scratch) : 0}};
    });
  }

  TRANSCODED_TILE Sums SumBlock(int left, int top) const {
    Sums sums{};
    const auto add = [&](int x, int y) TRANSCODED_BODY {
      const int one = pixel::Load(reference, x, y);
      const int two = pixel::Load(distorted, x, y);
      sums.reference += one;
      sums.distorted += two;
      sums.squares += int64_t{one} * one + int64_t{two} * two;
      sums.products += int64_t{one} * two;
    };
    if (left + kBlock <= reference.width && top + kBlock <= reference.height) {
      TRANSCODED_UNROLL
      for (int i = 0; i < kBlock * kBlock; ++i) add(left + i % kBlock, top + i / kBlock);
      return sums;
    }
    for (int y = top; y < Min(top + kBlock, reference.height); ++y) {
      for (int x = left; x < Min(left + kBlock, reference.width); ++x) add(x, y);
    }
    return sums;
  }

  TRANSCODED_TILE float SsimAt(int x, int y, const Scratch& scratch) const {
    constexpr int kSamples = 4 * kBlock * kBlock;
    int64_t one = 0;
    int64_t two = 0;
    int64_t squares = 0;
    int64_t products = 0;
    TRANSCODED_UNROLL
    for (int i = 0; i < 4; ++i) {
      const Sums& block = scratch.block[y + i / 2][x + i % 2];
      one += block.reference;
      two += block.distorted;
      squares += block.squares;
      products += block.products;
    }
    const float c1 = 0.01F * 0.01F * peak * peak * kSamples;
    const float c2 = 0.03F * 0.03F * peak * peak * kSamples * (kSamples - 1);
    const int64_t energy = one * one + two * two;
    const float luminance =
        (static_cast<float>(2 * one * two) + c1) / (static_cast<float>(energy) + c1);
    return luminance * (static_cast<float>(2 * (kSamples * products - one * two)) + c2) /
           (static_cast<float>(kSamples * squares - energy) + c2);
  }
};

}  // namespace transcoded::score

#pragma once

#include "codec/score/kernels/window.h"

namespace transcoded::score {

// VMAF's measure of motion: how far a blurred reference is from the one before.
struct Motion {
  static constexpr const char* kKernel = "TranscodedScoreMotion";
  static constexpr int kWidth = 64;
  static constexpr int kHeight = 32;
  static constexpr int kRadius = 2;
  static constexpr int kSpan = kWidth + 2 * kRadius;
  static constexpr int kTotals = 1;
  struct Scratch {
    float picture[2][kHeight + 2 * kRadius][kSpan];
    float change[kHeight][kSpan];
  };

  PlanePair pictures;
  // Gains the absolute differences.
  double* totals;

  Grid grid() const {
    return GridOver(pictures.of[0].width, pictures.of[0].height, kWidth, kHeight);
  }

  TRANSCODED_TILE void Run(int column, int row, Scratch& scratch) const {
    const int left = column * kWidth;
    const int top = row * kHeight;
    TRANSCODED_UNROLL
    for (int i = 0; i < 2; ++i) {
      LoadTile<FarEdge::kAboutSample>(pictures.of[i], left - kRadius, top - kRadius,
                                      scratch.picture[i]);
    }
    ForEach<kSpan, kHeight>([&](int x, int y) TRANSCODED_BODY {
      scratch.change[y][x] = Blur<kRadius>([&](int dy) TRANSCODED_BODY {
        return scratch.picture[0][y + kRadius + dy][x] - scratch.picture[1][y + kRadius + dy][x];
      });
    });
    const int width = pictures.of[0].width - left;
    const int height = pictures.of[0].height - top;
    AddUp<kWidth, kHeight, kTotals>(totals, [&](int x, int y) TRANSCODED_BODY {
      const float change = Magnitude(Blur<kRadius>(
          [&](int dx) TRANSCODED_BODY { return scratch.change[y][x + kRadius + dx]; }));
      return Terms<kTotals>{{x < width && y < height ? change : 0}};
    });
  }
};

}  // namespace transcoded::score

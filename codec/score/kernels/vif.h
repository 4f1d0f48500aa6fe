#pragma once

#include "codec/score/kernels/window.h"

namespace transcoded::score {

inline constexpr int kScales = 4;

// Visual information fidelity (Sheikh and Bovik, 2006) at one scale, in the pixel domain. It also
// makes the next scale's pictures.
template <int Scale>
struct Vif {
  static constexpr const char* kKernel = Scale == 0   ? "TranscodedScoreVif0"
                                         : Scale == 1 ? "TranscodedScoreVif1"
                                         : Scale == 2 ? "TranscodedScoreVif2"
                                                      : "TranscodedScoreVif3";
  static constexpr int kWidth = 64;
  static constexpr int kHeight = 16;
  static constexpr int kRadius = 8 >> Scale;
  static constexpr int kSpan = kWidth + 2 * kRadius;
  static constexpr int kTotals = 2;
  struct Scratch {
    float picture[2][kHeight + 2 * kRadius][kSpan];
    // Each is blurred down the columns only.
    float mean[2][kHeight][kSpan];
    float square[2][kHeight][kSpan];
    float product[kHeight][kSpan];
  };

  PlanePair pictures;
  // Half the size, rounded down. The last scale has none.
  PlanePair next;
  // These gain the information that the distorted picture keeps, and that the reference has.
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
    ForEach<kSpan, kHeight>([&](int x, int y) TRANSCODED_BODY { BlurColumn(x, y, scratch); });
    const int width = pictures.of[0].width - left;
    const int height = pictures.of[0].height - top;
    AddUp<kWidth, kHeight, kTotals>(totals, [&](int x, int y) TRANSCODED_BODY {
      const Terms<kTotals> terms = InformationAt(x, y, scratch);
      const float inside = x < width && y < height ? 1 : 0;
      return Terms<kTotals>{{inside * terms.of[0], inside * terms.of[1]}};
    });
    if constexpr (Scale + 1 < kScales) {
      Halve(scratch.picture[0], scratch.mean[0], next.of[0], left / 2, top / 2);
      Halve(scratch.picture[1], scratch.mean[1], next.of[1], left / 2, top / 2);
    }
  }

  TRANSCODED_TILE static void BlurColumn(int x, int y, Scratch& scratch) {
    const auto one = [&](int dy)
                         TRANSCODED_BODY { return scratch.picture[0][y + kRadius + dy][x]; };
    const auto two = [&](int dy)
                         TRANSCODED_BODY { return scratch.picture[1][y + kRadius + dy][x]; };
    const float exact[] = {Blur<kRadius>(one), Blur<kRadius>(two)};
    const float squares[] = {
        Blur<kRadius>([&](int dy) TRANSCODED_BODY { return one(dy) * one(dy); }),
        Blur<kRadius>([&](int dy) TRANSCODED_BODY { return two(dy) * two(dy); })};
    float product = Blur<kRadius>([&](int dy) TRANSCODED_BODY { return one(dy) * two(dy); });
    // The model's features round each mean here, on samples that begin at zero. That shifts the
    // variances of a flat area by up to a half, which the score shows; so ours are shifted too.
    TRANSCODED_UNROLL
    for (int i = 0; i < 2; ++i) {
      const float mean = RoundTo<256>(exact[i]);
      scratch.mean[i][y][x] = mean;
      scratch.square[i][y][x] = squares[i] - 256 * (mean - exact[i]);
      product -= 128 * (mean - exact[i]);
    }
    scratch.product[y][x] = product;
  }

  TRANSCODED_TILE static Terms<kTotals> InformationAt(int x, int y, const Scratch& scratch) {
    // The variance of the noise in the eye.
    constexpr float kNoise = 2;
    constexpr float kMostGain = 100;
    const auto across = [&](const float (&rows)[kHeight][kSpan]) TRANSCODED_BODY {
      return Blur<kRadius>([&](int dx) TRANSCODED_BODY { return rows[y][x + kRadius + dx]; });
    };
    const float mean[] = {across(scratch.mean[0]), across(scratch.mean[1])};
    const float reference = across(scratch.square[0]) - mean[0] * mean[0];
    const float distorted = Max(across(scratch.square[1]) - mean[1] * mean[1], 0.0F);
    const float covariance = Max(across(scratch.product) - mean[0] * mean[1], 0.0F);

    // The distorted picture is taken to be the reference times a gain, plus noise.
    const float signal = Max(reference, kNoise);
    const float slope = distorted > 0 ? covariance / signal : 0;
    const float noise = Max(distorted - slope * covariance, 0.0F) + kNoise;
    const float gain = Min(slope, kMostGain);
    const float kept = Log2(1 + gain * gain * signal / noise);
    const float held = Log2(1 + signal / kNoise);
    // A flat reference holds one bit, less whatever was added to it.
    const bool flat = reference < kNoise;
    return {{flat ? 1 - distorted * (kNoise * kNoise / (255 * 255)) : kept, flat ? 1 : held}};
  }

  TRANSCODED_TILE static void Halve(const float (&picture)[kHeight + 2 * kRadius][kSpan],
                                    float (&rows)[kHeight][kSpan], FloatPlane half, int left,
                                    int top) {
    ForEach<kSpan, kHeight / 2>([&](int x, int y) TRANSCODED_BODY {
      rows[y][x] = RoundTo<256>(Blur<kRadius / 2>(
          [&](int dy) TRANSCODED_BODY { return picture[2 * y + kRadius + dy][x]; }));
    });
    ForEach<kWidth / 2, kHeight / 2>(
        [&](int x, int y) TRANSCODED_BODY {
          (&half.At(left, top + y))[x] = RoundTo<256>(Blur<kRadius / 2>(
              [&](int dx) TRANSCODED_BODY { return rows[y][2 * x + kRadius + dx]; }));
        },
        half.width - left, half.height - top);
  }
};

}  // namespace transcoded::score

#pragma once

#include "codec/score/kernels/tile.h"

namespace transcoded::score {

// Horizontal, vertical and diagonal.
inline constexpr int kBands = 3;

// The detail loss metric (Li, Zhang, Ma and Ngan, 2011), which VMAF calls ADM, at one level of a
// wavelet transform. It also makes the next level's pictures.
struct DetailLoss {
  static constexpr const char* kKernel = "TranscodedScoreDetailLoss";
  // In coefficients. A tile's outer ring only masks its neighbours.
  static constexpr int kWidth = 32;
  static constexpr int kHeight = 16;
  static constexpr int kSpan = 2 * kWidth + 2;
  static constexpr int kTotals = 2 * kBands;
  struct Scratch {
    float picture[2][2 * kHeight + 2][kSpan];
    // Filtered down the columns only.
    float low[2][kHeight][kSpan];
    float high[2][kHeight][kSpan];
    float approximation[2][kHeight][kWidth];
    float restored[kBands][kHeight][kWidth];
    float masker[kHeight][kWidth];
  };

  PlanePair pictures;
  // Half the size, rounded up.
  PlanePair next;
  // How well the eye sees each band.
  float sensitivity[kBands];
  // So many coefficients at each edge are not counted.
  int border_x;
  int border_y;
  // These gain the cubes of the reference's detail in each band, and then of what is restored.
  double* totals;
  // The model's features round this level's coefficients. In a small picture, that can decide
  // whether an edge has kept its direction.
  bool coarse;

  Grid grid() const {
    return GridOver(next.of[0].width, next.of[0].height, kWidth - 2, kHeight - 2);
  }

  // Daubechies' four taps, in the 15-bit fractions that the model's features use.
  template <class At>
  TRANSCODED_TILE static float LowPass(At at) {
    return (15826 * at(0) + 27411 * at(1) + 7345 * at(2) - 4240 * at(3)) / 32768;
  }
  template <class At>
  TRANSCODED_TILE static float HighPass(At at) {
    return (-4240 * at(0) - 7345 * at(1) + 27411 * at(2) - 15826 * at(3)) / 32768;
  }

  template <int Steps>
  TRANSCODED_TILE static float RoundIf(bool rounds, float value) {
    const float rounded = RoundTo<Steps>(value);
    return rounds ? rounded : value;
  }

  TRANSCODED_TILE void Run(int column, int row, Scratch& scratch) const {
    const int left = column * (kWidth - 2) - 1;
    const int top = row * (kHeight - 2) - 1;
    const bool rounds = coarse;
    TRANSCODED_UNROLL
    for (int i = 0; i < 2; ++i) {
      LoadTile<FarEdge::kAboutEdge>(pictures.of[i], 2 * left - 1, 2 * top - 1, scratch.picture[i]);
      ForEach<kSpan, kHeight>([&](int x, int y) TRANSCODED_BODY {
        const auto at = [&](int tap) TRANSCODED_BODY { return scratch.picture[i][2 * y + tap][x]; };
        scratch.low[i][y][x] = RoundIf<128>(rounds, LowPass(at));
        scratch.high[i][y][x] = RoundIf<128>(rounds, HighPass(at));
      });
    }
    const int width = next.of[0].width;
    const int height = next.of[0].height;
    const int first_x = Max(border_x - left, 1);
    const int end_x = Min(width - border_x - left, kWidth - 1);
    const int first_y = Max(border_y - top, 1);
    const int end_y = Min(height - border_y - top, kHeight - 1);
    const auto counted = [&](int x, int y) TRANSCODED_BODY {
      return x >= first_x && x < end_x && y >= first_y && y < end_y ? 1.0F : 0.0F;
    };
    const Terms<kBands> weights{{sensitivity[0], sensitivity[1], sensitivity[2]}};
    AddUp<kWidth, kHeight, kBands>(totals, [&](int x, int y) TRANSCODED_BODY {
      return Cubes(Decouple(x, y, weights, rounds, scratch), counted(x, y));
    });
    TRANSCODED_UNROLL
    for (int i = 0; i < 2; ++i) {
      ForEach<kWidth - 2, kHeight - 2>(
          [&](int x, int y) TRANSCODED_BODY {
            (&next.of[i].At(left + 1, top + 1 + y))[x] = scratch.approximation[i][y + 1][x + 1];
          },
          width - left - 1, height - top - 1);
    }
    // Only in a small picture does a counted coefficient lie at the edge.
    if (border_x == 0 || border_y == 0) MirrorMaskers(left, top, scratch);
    AddUp<kWidth - 2, kHeight - 2, kBands>(totals + kBands, [&](int x, int y) TRANSCODED_BODY {
      return Cubes(Unmasked(x + 1, y + 1, scratch), counted(x + 1, y + 1));
    });
  }

  TRANSCODED_TILE static Terms<kBands> Cubes(Terms<kBands> terms, float factor) {
    TRANSCODED_UNROLL
    for (float& term : terms.of) term *= factor * term * term;
    return terms;
  }

  TRANSCODED_TILE static Terms<kBands> Transform(int picture, int x, int y, bool rounds,
                                                 Scratch& scratch) {
    const auto low = [&](int tap) TRANSCODED_BODY { return scratch.low[picture][y][2 * x + tap]; };
    const auto high = [&](int tap)
                          TRANSCODED_BODY { return scratch.high[picture][y][2 * x + tap]; };
    scratch.approximation[picture][y][x] = RoundIf<64>(rounds, LowPass(low));
    return {{RoundIf<64>(rounds, LowPass(high)), RoundIf<64>(rounds, HighPass(low)),
             RoundIf<64>(rounds, HighPass(high))}};
  }

  // Parts the distorted picture's detail into what it restores of the reference's, and what it
  // adds. Returns the reference's.
  TRANSCODED_TILE static Terms<kBands> Decouple(int x, int y, Terms<kBands> weights, bool rounds,
                                                Scratch& scratch) {
    constexpr float kSquaredCosineOfOneDegree = 0.99969541F;
    constexpr float kMostGain = 100;
    Terms<kBands> original = Transform(0, x, y, rounds, scratch);
    const Terms<kBands> distorted = Transform(1, x, y, rounds, scratch);
    const auto dot = [](const Terms<kBands>& a, const Terms<kBands>& b)
                         TRANSCODED_BODY { return a.of[0] * b.of[0] + a.of[1] * b.of[1]; };
    // An edge that keeps its direction has only changed its contrast.
    const float along = dot(original, distorted);
    const float least =
        kSquaredCosineOfOneDegree * dot(original, original) * dot(distorted, distorted);
    const float gain = along * Magnitude(along) >= least ? kMostGain : 1;
    float added = 0;
    TRANSCODED_UNROLL
    for (int band = 0; band < kBands; ++band) {
      const float wanted = Magnitude(original.of[band]);
      const float found = original.of[band] < 0 ? -distorted.of[band] : distorted.of[band];
      const float restored = Clamp(found, 0.0F, gain * wanted);
      scratch.restored[band][y][x] = weights.of[band] * restored;
      added += weights.of[band] * Magnitude(found - restored);
      original.of[band] = weights.of[band] * wanted;
    }
    scratch.masker[y][x] = added / 30;
    return original;
  }

  TRANSCODED_TILE void MirrorMaskers(int left, int top, Scratch& scratch) const {
    const int width = next.of[0].width;
    const int height = next.of[0].height;
    ForEach<kWidth, kHeight>(
        [&](int x, int y) TRANSCODED_BODY {
          const int from_x = Mirror<FarEdge::kAboutEdge>(left + x, width) - left;
          const int from_y = Mirror<FarEdge::kAboutEdge>(top + y, height) - top;
          if (from_x != x || from_y != y) scratch.masker[y][x] = scratch.masker[from_y][from_x];
        },
        width - left + 1, height - top + 1);
  }

  // What the added detail around it leaves to be seen of the restored detail.
  TRANSCODED_TILE static Terms<kBands> Unmasked(int x, int y, const Scratch& scratch) {
    float threshold = scratch.masker[y][x];
    TRANSCODED_UNROLL
    for (int i = 0; i < 9; ++i) threshold += scratch.masker[y + i / 3 - 1][x + i % 3 - 1];
    Terms<kBands> seen{};
    TRANSCODED_UNROLL
    for (int band = 0; band < kBands; ++band)
      seen.of[band] = Max(scratch.restored[band][y][x] - threshold, 0.0F);
    return seen;
  }
};

}  // namespace transcoded::score

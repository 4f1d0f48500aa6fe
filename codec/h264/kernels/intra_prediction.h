#pragma once

// Intra prediction (8.3 of the standard).

#include "codec/h264/kernels/samples.h"

namespace transcoded::h264 {

// Which of the samples around a block exist.
struct Availability {
  bool left;
  bool above;
  bool above_right;
};

// A plane of a macroblock, with the row above it and the column to its left.
template <int kSide>
class Canvas {
 public:
  TRANSCODED_PIXEL uint8_t& At(int x, int y) { return samples_[y + 1][x + 1]; }
  TRANSCODED_PIXEL int At(int x, int y) const { return samples_[y + 1][x + 1]; }

  // The mean of `count` samples above and to the left, of those that are wanted.
  TRANSCODED_PIXEL int Mean(int x, int y, int count, bool above, bool left) const {
    if (!above && !left) return 128;
    int sum = 0;
    for (int i = 0; i < count; ++i) sum += (above ? At(x + i, -1) : 0) + (left ? At(-1, y + i) : 0);
    return above && left ? (sum + count) / (2 * count) : (sum + count / 2) / count;
  }

  // The block at (x, y), when the whole plane is predicted as a slope.
  TRANSCODED_PIXEL Block Slope(int x, int y) const {
    constexpr int kMiddle = kSide / 2 - 1;
    int across = 0;
    int down = 0;
    for (int i = 1; i <= kSide / 2; ++i) {
      across += i * (At(kMiddle + i, -1) - At(kMiddle - i, -1));
      down += i * (At(-1, kMiddle + i) - At(-1, kMiddle - i));
    }
    constexpr int kGain = kSide == 16 ? 5 : 34;
    across = (kGain * across + 32) >> 6;
    down = (kGain * down + 32) >> 6;
    const int base = 16 * (At(-1, kSide - 1) + At(kSide - 1, -1)) + 16;
    return MakeBlock([&](int i, int j) {
      return ClipSample((base + across * (x + i - kMiddle) + down * (y + j - kMiddle)) >> 5);
    });
  }

 private:
  // Luma also looks at eight samples above the next macroblock.
  uint8_t samples_[kSide + 1][kSide + 12];
};

// Modes, as luma numbers them. Intra 16x16 has the first three and kSlope.
inline constexpr int kVertical = 0;
inline constexpr int kHorizontal = 1;
inline constexpr int kDc = 2;
inline constexpr int kSlope = 3;
inline constexpr int kWholePlaneModes = 4;
inline constexpr int kDirectionalModes = 9;

TRANSCODED_PIXEL int ChromaModeNumber(int mode) { return mode == kSlope ? mode : 2 - mode; }

TRANSCODED_PIXEL bool AllowsWholePlane(Availability has, int mode) {
  return (has.above || mode == kHorizontal || mode == kDc) &&
         (has.left || mode == kVertical || mode == kDc);
}

TRANSCODED_PIXEL bool AllowsDirectional(Availability has, int mode) {
  constexpr int kNeedAbove = 0b011111001;
  constexpr int kNeedLeft = 0b101110010;
  return (has.above || (kNeedAbove >> mode & 1) == 0) && (has.left || (kNeedLeft >> mode & 1) == 0);
}

// One block of Intra 16x16 luma, or of a chroma plane.
template <int kSide>
TRANSCODED_PIXEL Block PredictWholePlane(const Canvas<kSide>& canvas, Availability has, int mode,
                                         int block) {
  const int x = 4 * ColumnOf(block);
  const int y = 4 * RowOf(block);
  if (mode == kSlope) return canvas.Slope(x, y);
  if (mode != kDc) {
    return MakeBlock([&](int i, int j) {
      return mode == kVertical ? canvas.At(x + i, -1) : canvas.At(-1, y + j);
    });
  }
  // Each chroma block has a mean of its own. Those off the diagonal prefer the edge that they
  // touch.
  const uint32_t mean = kSide == 16 ? canvas.Mean(0, 0, 16, has.above, has.left)
                                    : canvas.Mean(x, y, 4, has.above && !(y > x && has.left),
                                                  has.left && !(x > y && has.above));
  const uint32_t row = mean * 0x01010101U;
  return {{row, row, row, row}};
}

// In the directional modes, every predicted sample is one of a few "taps": a sample of the block's
// edge, a mean of two, a weighted mean of three, or the mean of all. The edge runs up the left
// side, through the corner and along the top.
inline constexpr int kEdgeTaps = 0;
inline constexpr int kPairTaps = 25;
inline constexpr int kTripleTaps = 50;
inline constexpr int kMeanTap = 75;

constexpr int TapOf(int side, int mode, int x, int y) {
  const auto pair_or_triple = [](int odd) { return odd % 2 != 0 ? kTripleTaps : kPairTaps; };
  switch (mode) {
    case kVertical:
      return kEdgeTaps + side + 1 + x;
    case kHorizontal:
      return kEdgeTaps + side - 1 - y;
    case kDc:
      return kMeanTap;
    case 3:  // Down and left.
      return kTripleTaps + side + 2 + x + y;
    case 4:  // Down and right.
      return kTripleTaps + side + x - y;
    case 5:  // Steeply down and right.
      if (2 * x < y) return kTripleTaps + side + 1 + 2 * x - y;
      return pair_or_triple(y) + side + x - y / 2;
    case 6:  // Gently down and right.
      if (2 * y < x) return kTripleTaps + side - 1 - 2 * y + x;
      return pair_or_triple(x) + side - 1 + x % 2 - y + x / 2;
    case 7:  // Steeply down and left.
      return pair_or_triple(y) + side + 1 + y % 2 + x + y / 2;
    default:  // Gently up and right.
      if (x + 2 * y > 2 * side - 3) return kEdgeTaps;
      return pair_or_triple(x) + side - 2 - y - x / 2;
  }
}

// By mode and block. The four blocks of Intra 8x8 come first, and then that of Intra 4x4.
struct TapTable {
  Block taps[kDirectionalModes][5];
};

constexpr TapTable MakeTapTable() {
  TapTable table{};
  for (int mode = 0; mode < kDirectionalModes; ++mode) {
    for (int block = 0; block < 5; ++block) {
      for (int i = 0; i < 16; ++i) {
        const uint32_t tap =
            TapOf(block == 4 ? 4 : 8, mode, block % 2 * 4 + i % 4, block % 4 / 2 * 4 + i / 4);
        table.taps[mode][block].row[i / 4] |= tap << (i % 4 * 8);
      }
    }
  }
  return table;
}

TRANSCODED_TABLE TapTable kTapTable = MakeTapTable();

class DirectionalPredictor {
 public:
  // For the block of 4x4 or 8x8 at (x, y).
  template <int kSide>
  TRANSCODED_PIXEL void Prepare(const Canvas<16>& canvas, int x, int y, Availability has) {
    constexpr int kLast = 3 * kSide;
    // What does not exist is taken from the nearest sample that does.
    const int first = has.left ? 0 : kSide + 1;
    const int last = has.above_right ? kLast : has.above ? 2 * kSide : kSide - 1;
    const auto edge = [&](int wanted) {
      const int i = Clamp(wanted, first, last);
      return i <= kSide ? canvas.At(x - 1, y + kSide - 1 - i) : canvas.At(x + i - kSide - 1, y - 1);
    };
    ForEach(kLast + 1, [&](int i) {
      const int value = kSide == 4 ? edge(i) : (edge(i - 1) + 2 * edge(i) + edge(i + 1) + 2) >> 2;
      taps_[kEdgeTaps + i] = static_cast<uint8_t>(value);
    });
    const int sum = Sum(kLast + 1, [&](int i) {
      const int here = taps_[kEdgeTaps + i];
      const int next = taps_[kEdgeTaps + Min(i + 1, +kLast)];
      const int previous = taps_[kEdgeTaps + Max(i - 1, 0)];
      taps_[kPairTaps + i] = static_cast<uint8_t>((here + next + 1) >> 1);
      taps_[kTripleTaps + i] = static_cast<uint8_t>((previous + 2 * here + next + 2) >> 2);
      return (i < kSide ? has.left : i > kSide && i <= 2 * kSide && has.above) ? here : 0;
    });
    const int mean = has.left && has.above   ? (sum + kSide) / (2 * kSide)
                     : has.left || has.above ? (sum + kSide / 2) / kSide
                                             : 128;
    Once([&] { taps_[kMeanTap] = static_cast<uint8_t>(mean); });
  }

  TRANSCODED_PIXEL Block Predict4x4(int mode) const { return Predict8x8(mode, 4); }

  TRANSCODED_PIXEL Block Predict8x8(int mode, int block) const {
    const Block taps = kTapTable.taps[mode][block];
    return MakeBlock([&](int x, int y) { return taps_[taps.At(x, y)]; });
  }

 private:
  uint8_t taps_[kMeanTap + 1];
};

}  // namespace transcoded::h264

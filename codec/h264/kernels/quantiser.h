#pragma once

// Turns coefficients into levels, and weighs their bits against the error that they remove.

#include "codec/h264/kernels/cost.h"
#include "codec/h264/kernels/transform.h"

namespace transcoded::h264 {

// Coefficients are rounded from so many bits below a step.
inline constexpr int kFractionBits = 6;

// What is weighed within a block is counted in squared fractions of a step.
struct Quantiser {
  int remainder;  // Of the QP, divided by 6.
  int octave;
  int cost_per_error;
  // In 16384ths, for an error of one squared fraction.
  int cost_per_fraction;
  // In squared fractions, for a cost of one.
  int price;

  TRANSCODED_PIXEL static Quantiser For(int qp, int cost_per_error) {
    const int64_t step = kTransformTables.step_4x4[qp % 6][0] << (qp / 6);
    const int cost_per_fraction = Max(static_cast<int>(cost_per_error * step * step >> 22), 1);
    return {qp % 6, qp / 6, cost_per_error, cost_per_fraction,
            Exp2(14 * 256 - Log2(cost_per_fraction))};
  }

  TRANSCODED_PIXEL int CostOfError(int squared_error) const {
    constexpr int64_t kMost = 1 << 21;
    return static_cast<int>(Min<int64_t>(int64_t{squared_error} * cost_per_error >> 16, +kMost));
  }

  TRANSCODED_PIXEL int CostOfFractions(int squared_fractions) const {
    return static_cast<int>(int64_t{squared_fractions} * cost_per_fraction >> 14);
  }

  // In fractions of a step. `extra_bits` is the gain of a transform beyond that of the 4x4.
  TRANSCODED_PIXEL int Scale(int coefficient, int multiplier, int extra_bits) const {
    const int size = Abs(coefficient) * multiplier >> (15 - kFractionBits + octave + extra_bits);
    return coefficient < 0 ? -size : size;
  }

  TRANSCODED_PIXEL int Multiplier4x4(int position) const {
    return kTransformTables.multiplier_4x4[remainder][OddFrequencies(position)];
  }
  TRANSCODED_PIXEL int Step4x4(int position) const {
    return kTransformTables.step_4x4[remainder][OddFrequencies(position)] << octave;
  }
};

struct Rounded {
  int level;
  // The error if a zero is sent, and how much cheaper it is to send the level.
  int error;
  int saving;
};

TRANSCODED_PIXEL Rounded Round(int scaled, const Quantiser& quantiser) {
  const int size = Abs(scaled);
  const int level = (size + kRoundingOffset) >> kFractionBits;
  const int rest = size - (level << kFractionBits);
  // An error of 64 steps is never chosen, so larger ones need not be told apart.
  const int bounded = Min(size, 4095);
  const int bits = kLevelCost + kLevelBitCost * BitLength(2 * level - 1);
  return {scaled < 0 ? -level : level, bounded * bounded,
          bounded * bounded - rest * rest - bits * quantiser.price};
}

// Follows a block's levels in scan order, to find where it is best ended.
class BlockEnder {
 public:
  TRANSCODED_PIXEL explicit BlockEnder(int cost_per_zero) : cost_per_zero_(cost_per_zero) {}

  // For each level that is not zero.
  TRANSCODED_PIXEL void Add(int index, int saving) {
    saving_ += saving - (index - next_) * cost_per_zero_;
    next_ = index + 1;
    if (saving_ <= best_saving_) return;
    best_saving_ = saving_;
    end_ = next_;
  }

  TRANSCODED_PIXEL int end() const { return end_; }
  TRANSCODED_PIXEL int saving() const { return best_saving_; }

 private:
  int next_ = 0;
  int cost_per_zero_;
  int saving_ = 0;
  int best_saving_ = 0;
  int end_ = 0;
};

// Errors and bits together.
struct BlockCost {
  // With no levels.
  int uncoded;
  // With the levels that were chosen. It is below `uncoded` if there are any, and else the same.
  int coded;

  TRANSCODED_PIXEL bool has_levels() const { return coded < uncoded; }
};

// Quantises `scaled`, which is in scan order. `levels` is valid only if the result
// has levels.
template <int kCount>
TRANSCODED_PIXEL BlockCost Quantise(const int (&scaled)[kCount], int uncoded,
                                    const Quantiser& quantiser, Levels& levels) {
  BlockEnder ender(kZeroCost4x4 * quantiser.price);
  int error = 0;
  int rounded_levels[kCount] = {};
  TRANSCODED_UNROLL
  for (int i = 0; i < kCount; ++i) {
    const Rounded rounded = Round(scaled[i], quantiser);
    error += rounded.error;
    rounded_levels[i] = rounded.level;
    if (rounded.level != 0) ender.Add(i, rounded.saving);
  }
  Levels kept{};
  TRANSCODED_UNROLL
  for (int i = 0; i < kCount; ++i) {
    kept.level[i] = static_cast<int16_t>(i < ender.end() ? rounded_levels[i] : 0);
  }
  levels = kept;
  const int coded = quantiser.CostOfFractions(error - ender.saving()) + kBlockCost4x4;
  return {uncoded, ender.end() == 0 ? uncoded : Min(coded, uncoded)};
}

}  // namespace transcoded::h264

#pragma once

// Codes and reconstructs residuals with the 4x4 transform. Each function is the work of one lane.

#include "codec/h264/kernels/quantiser.h"

namespace transcoded::h264 {

// No level pays in a block whose whole error costs less.
inline constexpr int kLeastUsefulCost = 5 * kBit;

// With `separate_dc`, the DC coefficient is left to one of the functions below, and counts for
// nothing here. A block whose error costs less than `least_cost` is not transformed.
TRANSCODED_PIXEL BlockCost Code4x4(const Block& source, const Block& prediction, bool separate_dc,
                                   int least_cost, const Quantiser& quantiser, Levels& levels,
                                   int& dc) {
  const int sum = dc = SumOf(source) - SumOf(prediction);
  const int uncoded =
      quantiser.CostOfError(SquaredError(source, prediction) - (separate_dc ? sum * sum >> 4 : 0));
  if (uncoded < least_cost) return {uncoded, uncoded};
  int values[16];
  TRANSCODED_UNROLL
  for (int i = 0; i < 16; ++i) values[i] = source.At(i & 3, i >> 2) - prediction.At(i & 3, i >> 2);
  Transform4x4<Forward4>(values);
  if (separate_dc) values[0] = 0;
  int scaled[16];
  TRANSCODED_UNROLL
  for (int i = 0; i < 16; ++i) {
    scaled[i] = quantiser.Scale(values[Zigzag4x4(i)], quantiser.Multiplier4x4(Zigzag4x4(i)), 0);
  }
  return Quantise(scaled, uncoded, quantiser, levels);
}

// Adds the residual to the prediction in `samples`. `levels` may be null. A separate DC coefficient
// comes already scaled, and is otherwise zero. False if these levels may not be sent.
TRANSCODED_PIXEL bool Reconstruct4x4(const Levels* levels, int dc, const Quantiser& quantiser,
                                     Block& samples) {
  const Levels all = levels != nullptr ? *levels : Levels{};
  int values[16];
  TRANSCODED_UNROLL
  for (int i = 0; i < 16; ++i)
    values[Zigzag4x4(i)] = all.level[i] * quantiser.Step4x4(Zigzag4x4(i));
  values[0] += dc;
  // Rows first, as the rounding demands.
  TransformRows<Inverse4>(values);
  const bool rows_overflow = MayOverflow(values);
  TransformColumns<Inverse4>(values);
  const Block prediction = samples;
  samples = MakeBlock([&](int x, int y) {
    return ClipSample(prediction.At(x, y) + ((values[4 * y + x] + 32) >> 6));
  });
  return !rows_overflow && !MayOverflow(values);
}

// The DC coefficients of one chroma plane.
TRANSCODED_PIXEL BlockCost CodeChromaDc(const int* dc, const Quantiser& quantiser, Levels& levels) {
  int values[4] = {dc[0], dc[1], dc[2], dc[3]};
  int squared_error = 0;
  for (const int value : values) squared_error += value * value >> 4;
  const int uncoded = quantiser.CostOfError(squared_error);
  if (uncoded < kLeastUsefulCost) return {uncoded, uncoded};
  Hadamard2x2(values);
  for (int& value : values) value = quantiser.Scale(value, quantiser.Multiplier4x4(0), 1);
  return Quantise(values, uncoded, quantiser, levels);
}

TRANSCODED_PIXEL void ReconstructChromaDc(const Levels& levels, const Quantiser& quantiser,
                                          int* dc) {
  int values[4] = {levels.level[0], levels.level[1], levels.level[2], levels.level[3]};
  Hadamard2x2(values);
  TRANSCODED_UNROLL
  for (int i = 0; i < 4; ++i) dc[i] = values[i] * quantiser.Step4x4(0) >> 1;
}

// Those of an Intra 16x16 macroblock, by block.
TRANSCODED_PIXEL BlockCost CodeLumaDc(const int* dc, const Quantiser& quantiser, Levels& levels) {
  int values[16];
  int squared_error = 0;
  TRANSCODED_UNROLL
  for (int i = 0; i < 16; ++i) {
    values[i] = dc[BlockAt(i & 3, i >> 2)];
    squared_error += values[i] * values[i] >> 4;
  }
  Transform4x4<Hadamard4>(values);
  int scaled[16];
  TRANSCODED_UNROLL
  for (int i = 0; i < 16; ++i) {
    scaled[i] = quantiser.Scale(values[Zigzag4x4(i)], quantiser.Multiplier4x4(0), 2);
  }
  return Quantise(scaled, quantiser.CostOfError(squared_error), quantiser, levels);
}

TRANSCODED_PIXEL void ReconstructLumaDc(const Levels& levels, const Quantiser& quantiser, int* dc) {
  int values[16];
  TRANSCODED_UNROLL
  for (int i = 0; i < 16; ++i) values[Zigzag4x4(i)] = levels.level[i];
  Transform4x4<Hadamard4>(values);
  TRANSCODED_UNROLL
  for (int i = 0; i < 16; ++i) {
    dc[BlockAt(i & 3, i >> 2)] = (values[i] * quantiser.Step4x4(0) + 2) >> 2;
  }
}

}  // namespace transcoded::h264

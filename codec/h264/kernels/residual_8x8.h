#pragma once

// Codes and reconstructs residuals with the 8x8 transform. A warp does four blocks at once, with a
// lane for each row, and then for each column.

#include "codec/h264/kernels/quantiser.h"

namespace transcoded::h264 {

class Residual8x8 {
 public:
  // Codes the four quadrants of `prediction`. The source of the `i`th is at `source + i * stride`.
  TRANSCODED_PIXEL void Code(const Block* source, int stride, const Block* prediction,
                             const Quantiser& quantiser, Levels* levels) {
    ForEach(kLanes, [&](int lane) {
      TransformRow(source + (lane >> 3) * stride, prediction + (lane >> 3) * 4, lane >> 3,
                   lane & 7);
    });
    ForEach(kLanes, [&](int lane) { QuantiseColumn(lane >> 3, lane & 7, quantiser, levels); });
    ForEach(4, [&](int quadrant) { ChooseEnd(quadrant, quantiser, levels); });
  }

  TRANSCODED_PIXEL BlockCost cost(int quadrant) const { return cost_[quadrant]; }

  // Adds the residuals to the quadrants of `samples` that have their four bits in `coded_blocks`.
  // False if these levels may not be sent.
  TRANSCODED_PIXEL bool Reconstruct(Levels* levels, int coded_blocks, const Quantiser& quantiser,
                                    Block* samples) {
    const bool rows_fit = All(kLanes, [&](int lane) {
      const int quadrant = lane >> 3;
      if ((coded_blocks >> (4 * quadrant) & 1) == 0) return true;
      int values[8];
      TRANSCODED_UNROLL
      for (int x = 0; x < 8; ++x) {
        const int position = 8 * (lane & 7) + x;
        const int step = kTransformTables.step_8x8[quantiser.remainder][position]
                         << quantiser.octave;
        values[x] =
            (LevelAt(levels, quadrant, kTransformTables.scan_index_8x8[position]) * step + 2) >> 2;
      }
      Inverse8(values);
      TRANSCODED_UNROLL
      for (int x = 0; x < 8; ++x) rows_[quadrant][lane & 7][x] = values[x];
      return !MayOverflow(values);
    });
    const bool columns_fit = All(kLanes, [&](int lane) {
      const int quadrant = lane >> 3;
      const int x = lane & 7;
      if ((coded_blocks >> (4 * quadrant) & 1) == 0) return true;
      int values[8];
      TRANSCODED_UNROLL
      for (int y = 0; y < 8; ++y) values[y] = rows_[quadrant][y][x];
      Inverse8(values);
      auto* bytes = reinterpret_cast<uint8_t*>(samples + 4 * quadrant);
      TRANSCODED_UNROLL
      for (int y = 0; y < 8; ++y) {
        uint8_t& sample = bytes[Samples::OffsetOf(0, x, y)];
        sample = static_cast<uint8_t>(ClipSample(sample + ((values[y] + 32) >> 6)));
      }
      return !MayOverflow(values);
    });
    return rows_fit && columns_fit;
  }

 private:
  TRANSCODED_PIXEL static int16_t& LevelAt(Levels* levels, int quadrant, int index) {
    return levels[4 * quadrant + (index >> 4)].level[index & 15];
  }

  TRANSCODED_PIXEL void TransformRow(const Block* source, const Block* prediction, int quadrant,
                                     int y) {
    int values[8];
    int squared_error = 0;
    TRANSCODED_UNROLL
    for (int x = 0; x < 8; ++x) {
      const int block = (y >> 2) * 2 + (x >> 2);
      values[x] = source[block].At(x & 3, y & 3) - prediction[block].At(x & 3, y & 3);
      squared_error += values[x] * values[x];
    }
    Forward8(values);
    TRANSCODED_UNROLL
    for (int x = 0; x < 8; ++x) rows_[quadrant][y][x] = values[x];
    lines_[quadrant][y].squared_error = squared_error;
  }

  TRANSCODED_PIXEL void QuantiseColumn(int quadrant, int x, const Quantiser& quantiser,
                                       Levels* levels) {
    int values[8];
    TRANSCODED_UNROLL
    for (int y = 0; y < 8; ++y) values[y] = rows_[quadrant][y][x];
    Forward8(values);
    uint64_t nonzero = 0;
    int error = 0;
    TRANSCODED_UNROLL
    for (int y = 0; y < 8; ++y) {
      const int index = kTransformTables.scan_index_8x8[8 * y + x];
      const int scaled = quantiser.Scale(
          values[y], kTransformTables.multiplier_8x8[quantiser.remainder][8 * y + x], 1);
      const Rounded rounded = Round(scaled, quantiser);
      error += rounded.error;
      LevelAt(levels, quadrant, index) = static_cast<int16_t>(rounded.level);
      savings_[quadrant][index] = rounded.saving;
      if (rounded.level != 0) nonzero |= uint64_t{1} << index;
    }
    lines_[quadrant][x].nonzero = nonzero;
    lines_[quadrant][x].error_of_zeros = error;
  }

  TRANSCODED_PIXEL void ChooseEnd(int quadrant, const Quantiser& quantiser, Levels* levels) {
    Line all{};
    TRANSCODED_UNROLL
    for (int i = 0; i < 8; ++i) {
      all.nonzero |= lines_[quadrant][i].nonzero;
      all.squared_error += lines_[quadrant][i].squared_error;
      all.error_of_zeros += lines_[quadrant][i].error_of_zeros;
    }
    BlockEnder ender(kZeroCost8x8 * quantiser.price);
    TRANSCODED_KEEP_LOOP
    for (uint64_t left = all.nonzero; left != 0; left &= left - 1) {
      ender.Add(LowestBit(left), savings_[quadrant][LowestBit(left)]);
    }
    const int uncoded = quantiser.CostOfError(all.squared_error);
    const int coded =
        quantiser.CostOfFractions(all.error_of_zeros - ender.saving()) + kBlockCost8x8;
    cost_[quadrant] = {uncoded, ender.end() == 0 ? uncoded : Min(coded, uncoded)};
    TRANSCODED_KEEP_LOOP
    for (uint64_t beyond = ender.end() < 64 ? all.nonzero >> ender.end() << ender.end() : 0;
         beyond != 0; beyond &= beyond - 1) {
      LevelAt(levels, quadrant, LowestBit(beyond)) = 0;
    }
  }

  // Sums over a row or a column.
  struct Line {
    uint64_t nonzero;
    int squared_error;
    int error_of_zeros;
  };

  // The ninth column keeps the lanes in different banks of shared memory.
  int rows_[4][8][9];
  int savings_[4][65];
  Line lines_[4][8];
  BlockCost cost_[4];
};

}  // namespace transcoded::h264

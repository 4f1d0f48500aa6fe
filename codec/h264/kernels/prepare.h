#pragma once

#include "codec/h264/kernels/cost.h"

namespace transcoded::h264 {

// Takes a frame in: as macroblocks, and as the smaller pictures that the lookahead searches. A warp
// does one macroblock. The grid reaches kMargin beyond the picture, to fill the padding.
struct Prepare {
  static constexpr const char* kKernel = "TranscodedH264Prepare";
  static constexpr int kMargin = kPadding / 8;
  using Job = PrepareJob;

  struct Scratch {
    // The half-size picture's phases reach one sample into the next macroblock.
    uint8_t luma[17][20];
    Samples samples;
  };

  TRANSCODED_PIXEL static Grid WarpsFor(Grid grid) {
    return {grid.columns + 2 * kMargin, grid.rows + 2 * kMargin};
  }

  TRANSCODED_PIXEL static void Run(const Job& job, int column, int row, Scratch& scratch) {
    const int x = column - kMargin;
    const int y = row - kMargin;
    ForEach(17 * 17, [&](int i) {
      scratch.luma[i / 17][i % 17] =
          job.luma[Clamp(16 * y + i / 17, 0, job.height - 1) * job.pitch +
                   Clamp(16 * x + i % 17, 0, job.width - 1)];
    });
    WriteHalfSize(job.picture.half_size(), x, y, scratch);
    const Grid grid = job.picture.grid;
    if (!grid.Contains(x, y)) return;

    ForEach(kBlocks, [&](int block) {
      const int left = 4 * ColumnOf(block < kLumaBlocks ? block : block & 3);
      const int top = 4 * RowOf(block < kLumaBlocks ? block : block & 3);
      const auto luma = [&](int i, int j) { return scratch.luma[top + j][left + i]; };
      const auto chroma = [&](int i, int j) {
        return job.chroma[Min(8 * y + top + j, job.height / 2 - 1) * job.pitch +
                          2 * Min(8 * x + left + i, job.width / 2 - 1) + (block >> 2 & 1)];
      };
      scratch.samples.block[block] = block < kLumaBlocks ? MakeBlock(luma) : MakeBlock(chroma);
    });
    Copy(scratch.samples, job.picture.samples()[grid.IndexOf(x, y)]);
    ForEach(4, [&](int quadrant) {
      int sum = 32;
      for (int i = 0; i < 4; ++i) sum += SumOf(scratch.samples.block[4 * quadrant + i]);
      job.picture
          .eighth_size()[(2 * y + (quadrant >> 1)) * 2 * grid.columns + 2 * x + (quadrant & 1)] =
          static_cast<uint8_t>(sum >> 6);
    });
    MacroblockEstimate estimate{};
    if (job.adaptive_quantisation) estimate.adaptive_offset = AdaptiveOffset(scratch.samples);
    Once([&] { job.picture.estimates()[grid.IndexOf(x, y)] = estimate; });
  }

 private:
  TRANSCODED_PIXEL static void WriteHalfSize(const PaddedPlanes& half, int x, int y,
                                             const Scratch& scratch) {
    ForEach(kPhases * 64, [&](int i) {
      const int phase = i >> 6;
      const int left = 2 * (i & 7) + (phase & 1);
      const int top = 2 * (i >> 3 & 7) + (phase >> 1);
      const int sum = scratch.luma[top][left] + scratch.luma[top][left + 1] +
                      scratch.luma[top + 1][left] + scratch.luma[top + 1][left + 1];
      half.data[half.OffsetOf(phase, 8 * x + (i & 7), 8 * y + (i >> 3 & 7))] =
          static_cast<uint8_t>((sum + 2) >> 2);
    });
  }

  // Errors show most where there is least detail, so the QP rises with the variance.
  TRANSCODED_PIXEL static int AdaptiveOffset(const Samples& samples) {
    int variance =
        Sum(kBlocks, [&](int i) { return DotProduct(samples.block[i], samples.block[i]); });
    for (int plane = 0; plane < 3; ++plane) {
      const uint32_t sum = Sum(plane == 0 ? kLumaBlocks : 4, [&](int i) {
        return SumOf(samples.block[FirstBlockOf(plane) + i]);
      });
      variance -= static_cast<int>(sum * sum >> (plane == 0 ? 8 : 6));
    }
    return Log2(variance + kLeastVariance) - kLogTypicalVariance;
  }
};

}  // namespace transcoded::h264

#pragma once

// What the choices for one macroblock work on.

#include "codec/h264/kernels/intra_prediction.h"
#include "codec/h264/kernels/residual_4x4.h"
#include "codec/h264/kernels/residual_8x8.h"
#include "codec/h264/kernels/vector_prediction.h"

namespace transcoded::h264 {

// One way to code the macroblock.
struct Attempt {
  // The prediction, until the residual is added. Intra 4x4 and 8x8 add luma's as they go.
  Samples samples;
  Levels levels[kLevelBlocks];
  MacroblockSyntax syntax;
  Motion motion[4];
  uint8_t intra_mode[kLumaBlocks];
};

// The macroblocks around this one.
inline constexpr int kLeft = 0;
inline constexpr int kAboveLeft = 1;
inline constexpr int kAbove = 2;
inline constexpr int kAboveRight = 3;

// The part of a warp's scratch that all choices share.
struct Workbench {
  Samples source;
  // Those that do not exist have unavailable motion.
  MacroblockState neighbours[4];
  // The best so far, and the one being made.
  Attempt attempts[2];
  BlockCost block_cost[kLevelBlocks];
  int dc[kBlocks];
  Levels spare_levels[kLumaBlocks];
  Residual8x8 residual_8x8;
};

// Every lane has the same copy of this.
struct MacroblockContext {
  const CodingJob& job;
  Workbench& bench;
  int x;
  int y;
  int satd_per_bit;
  Quantiser luma;
  Quantiser chroma;
  int best_cost = INT32_MAX;
  int best_index = 0;

  TRANSCODED_PIXEL Attempt& best() const { return bench.attempts[best_index]; }
  TRANSCODED_PIXEL Attempt& next() const { return bench.attempts[1 - best_index]; }

  // Makes next() the best, if it is.
  TRANSCODED_PIXEL bool Offer(int cost) {
    if (cost >= best_cost) return false;
    best_cost = cost;
    best_index = 1 - best_index;
    return true;
  }
};

// The blocks that are worth coding, and the cost with only those.
struct CodedPart {
  int blocks;
  int cost;
};

// Transforms and quantises the blocks of next() from `first` to before `end`.
TRANSCODED_PIXEL void CodeBlocks(const MacroblockContext& context, int first, int end,
                                 bool separate_luma_dc, int least_luma_cost = kLeastUsefulCost) {
  Workbench& bench = context.bench;
  Attempt& attempt = context.next();
  ForEach(end - first, [&](int i) {
    const int block = first + i;
    const bool luma = block < kLumaBlocks;
    const Quantiser quantiser = luma ? context.luma : context.chroma;
    bench.block_cost[block] =
        Code4x4(bench.source.block[block], attempt.samples.block[block], !luma || separate_luma_dc,
                luma ? least_luma_cost : kBitsToTransformChroma * kBit, quantiser,
                attempt.levels[block], bench.dc[block]);
  });
}

// Of `count` blocks that one flag switches on, at a cost of `flag_cost`.
TRANSCODED_PIXEL CodedPart ChooseGroup(const BlockCost* costs, int first, int count,
                                       int flag_cost) {
  CodedPart coded{0, flag_cost};
  int uncoded = 0;
  for (int block = first; block < first + count; ++block) {
    coded.blocks |= costs[block].has_levels() ? 1 << block : 0;
    coded.cost += costs[block].coded;
    uncoded += costs[block].uncoded;
  }
  return coded.cost < uncoded ? coded : CodedPart{0, uncoded};
}

// After CodeBlocks.
TRANSCODED_PIXEL CodedPart FinishChroma(const MacroblockContext& context) {
  Workbench& bench = context.bench;
  ForEach(2, [&](int plane) {
    bench.block_cost[kChromaDc + plane] =
        CodeChromaDc(&bench.dc[kLumaBlocks + 4 * plane], context.chroma,
                     context.next().levels[kChromaDc + plane]);
  });
  const CodedPart dc = ChooseGroup(bench.block_cost, kChromaDc, 2, kChromaDcFlagsCost);
  const CodedPart ac =
      ChooseGroup(bench.block_cost, kLumaBlocks, kChromaBlocks, kChromaAcFlagsCost);
  return {dc.blocks | ac.blocks, dc.cost + ac.cost};
}

// Adds the residual to the prediction of best(). False if its levels may not be sent.
TRANSCODED_PIXEL bool Reconstruct(const MacroblockContext& context) {
  Workbench& bench = context.bench;
  Attempt& attempt = context.best();
  const MacroblockType type = attempt.syntax.type;
  int blocks = attempt.syntax.coded_blocks;
  if (type == MacroblockType::kIntra4x4 || type == MacroblockType::kIntra8x8) blocks &= ~kLumaMask;
  if (attempt.syntax.transform_8x8 && (blocks & kLumaMask) != 0) {
    if (!bench.residual_8x8.Reconstruct(attempt.levels, blocks, context.luma,
                                        attempt.samples.block))
      return false;
    blocks &= ~kLumaMask;
  }
  if (blocks == 0) return true;
  ForEach(kBlocks, [&](int block) { bench.dc[block] = 0; });
  ForEach(3, [&](int plane) {
    if ((blocks >> (kLumaDc + plane) & 1) == 0) return;
    const Levels& levels = attempt.levels[kLumaDc + plane];
    if (plane == 0) return ReconstructLumaDc(levels, context.luma, bench.dc);
    ReconstructChromaDc(levels, context.chroma, &bench.dc[FirstBlockOf(plane)]);
  });
  return All(kBlocks, [&](int block) {
    const bool has_levels = (blocks >> block & 1) != 0;
    if (!has_levels && bench.dc[block] == 0) return true;
    const Quantiser quantiser = block < kLumaBlocks ? context.luma : context.chroma;
    return Reconstruct4x4(has_levels ? &attempt.levels[block] : nullptr, bench.dc[block], quantiser,
                          attempt.samples.block[block]);
  });
}

}  // namespace transcoded::h264

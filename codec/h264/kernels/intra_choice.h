#pragma once

// Chooses among the ways to predict a macroblock from its own picture.

#include "codec/h264/kernels/attempt.h"

namespace transcoded::h264 {

class IntraChoice {
 public:
  struct Scratch {
    Canvas<16> luma;
    Canvas<8> chroma[2];
    DirectionalPredictor predictor;
    // By mode and block.
    int satd[kDirectionalModes * 8];
    int mode_cost[kDirectionalModes];
    int shortlist[4];
    Block predictions[kLumaBlocks];
    // Chroma is the same for all the attempts.
    Block chroma_prediction[kChromaBlocks];
    Levels chroma_levels[kLevelBlocks - kLumaBlocks];
  };

  TRANSCODED_PIXEL IntraChoice(MacroblockContext& context, Scratch& scratch)
      : context_(context),
        bench_(context.bench),
        scratch_(scratch),
        has_{context.x > 0, context.y > 0,
             context.job.source.grid.Contains(context.x + 1, context.y - 1)} {}

  // Offers its attempts to the context, unless they cannot rival that SATD cost.
  TRANSCODED_PIXEL void Run(int rival_cost) {
    LoadBorders();
    const Winner whole = ChooseWholePlane(0);
    const bool inter_frame = context_.job.reference_count > 0;
    if (inter_frame && whole.cost * kBit + kIntraHeaderBits * context_.satd_per_bit >
                           rival_cost + (rival_cost >> 4) * kIntraLeeway) {
      return;
    }
    CodeChroma();
    common_cost_ = chroma_.cost + (inter_frame ? kIntraInInterFrameBits * kBit : 0);
    Try16x16(whole.index);
    if (context_.job.transform_8x8) TryDirectional<8>();
    // Its sixteen steps would hold up an inter frame's wavefront for next to no gain.
    const bool try_4x4 = !inter_frame || !context_.job.transform_8x8;
    if (try_4x4 && context_.best_cost > kLeastCostFor4x4) TryDirectional<4>();
  }

 private:
  TRANSCODED_PIXEL void LoadBorders() {
    const WorkingPicture& picture = context_.job.working;
    // For each plane: up its left side, and along its top. What does not exist is never used.
    constexpr int kLumaBorder = 16 + 1 + 24;
    constexpr int kChromaBorder = 8 + 1 + 8;
    ForEach(kLumaBorder + 2 * kChromaBorder, [&](int i) {
      const int plane = i < kLumaBorder ? 0 : 1 + (i - kLumaBorder) / kChromaBorder;
      const int side = SideOf(plane);
      const int along = (plane == 0 ? i : (i - kLumaBorder) % kChromaBorder) - side;
      const int x = Max(along, 0) - 1;
      const int y = Max(-along, 0) - 1;
      const int column = context_.x + (x < 0 ? -1 : x < side ? 0 : 1);
      const int row = context_.y + (y < 0 ? -1 : 0);
      (plane == 0 ? scratch_.luma.At(x, y) : scratch_.chroma[plane - 1].At(x, y)) =
          picture.grid.Contains(column, row)
              ? picture.samples()[picture.grid.IndexOf(column, row)].At(plane, x & (side - 1),
                                                                        y & (side - 1))
              : uint8_t{0};
    });
  }

  TRANSCODED_PIXEL Block PredictWhole(int mode, int block) const {
    if (block < kLumaBlocks) return PredictWholePlane(scratch_.luma, has_, mode, block);
    return PredictWholePlane(scratch_.chroma[block >> 2 & 1], has_, mode, block & 3);
  }

  // The mode with the least SATD, for luma or for both chroma planes.
  TRANSCODED_PIXEL Winner ChooseWholePlane(int first_block) {
    const int count = first_block == 0 ? kLumaBlocks : kChromaBlocks;
    ForEach(kWholePlaneModes * count, [&](int i) {
      const int block = first_block + i % count;
      scratch_.satd[i] = Satd(bench_.source.block[block], PredictWhole(i / count, block));
    });
    return Cheapest(kWholePlaneModes, [&](int mode) {
      // The mean is the cheapest to name.
      int satd = mode == kDc ? 0 : context_.satd_per_bit * kWholePlaneModeBits / kBit;
      for (int i = 0; i < count; ++i) satd += scratch_.satd[mode * count + i];
      return AllowsWholePlane(has_, mode) ? satd : kForbidden;
    });
  }

  TRANSCODED_PIXEL void CodeChroma() {
    Attempt& attempt = context_.next();
    chroma_mode_ = ChooseWholePlane(kLumaBlocks).index;
    ForEach(kChromaBlocks, [&](int i) {
      attempt.samples.block[kLumaBlocks + i] = scratch_.chroma_prediction[i] =
          PredictWhole(chroma_mode_, kLumaBlocks + i);
    });
    CodeBlocks(context_, kLumaBlocks, kBlocks, false);
    chroma_ = FinishChroma(context_);
    ForEach(kLevelBlocks - kLumaBlocks,
            [&](int i) { scratch_.chroma_levels[i] = attempt.levels[kLumaBlocks + i]; });
  }

  // Completes next(), whose luma has been coded, if it is the best so far.
  TRANSCODED_PIXEL void Offer(MacroblockType type, CodedPart luma, int whole_mode) {
    Attempt& attempt = context_.next();
    if (!context_.Offer(luma.cost + common_cost_)) return;
    ForEach(kLevelBlocks - kLumaBlocks, [&](int i) {
      if (kLumaBlocks + i != kLumaDc) attempt.levels[kLumaBlocks + i] = scratch_.chroma_levels[i];
      if (i < kChromaBlocks) attempt.samples.block[kLumaBlocks + i] = scratch_.chroma_prediction[i];
      if (i < 4) attempt.motion[i] = {};
    });
    Once([&] {
      MacroblockSyntax& syntax = attempt.syntax;
      syntax.type = type;
      syntax.transform_8x8 = type == MacroblockType::kIntra8x8;
      syntax.intra_16x16_mode = static_cast<uint8_t>(whole_mode);
      syntax.chroma_mode = static_cast<uint8_t>(ChromaModeNumber(chroma_mode_));
      syntax.coded_blocks = luma.blocks | chroma_.blocks;
    });
  }

  TRANSCODED_PIXEL void Try16x16(int mode) {
    Attempt& attempt = context_.next();
    ForEach(kLumaBlocks,
            [&](int block) { attempt.samples.block[block] = PredictWhole(mode, block); });
    CodeBlocks(context_, 0, kLumaBlocks, true);
    Once([&] {
      bench_.block_cost[kLumaDc] = CodeLumaDc(bench_.dc, context_.luma, attempt.levels[kLumaDc]);
    });
    const CodedPart dc = ChooseGroup(bench_.block_cost, kLumaDc, 1, 0);
    const CodedPart ac = ChooseGroup(bench_.block_cost, 0, kLumaBlocks, kIntra16x16AcFlagsCost);
    Offer(MacroblockType::kIntra16x16, {dc.blocks | ac.blocks, dc.cost + ac.cost + kIntra16x16Cost},
          mode);
  }

  // Each block is predicted from the reconstruction of those before it.
  template <int kSide>
  TRANSCODED_PIXEL void TryDirectional() {
    constexpr int kStep = kSide * kSide / 16;
    Attempt& attempt = context_.next();
    CodedPart luma{0, kSide == 8 ? kIntra8x8Cost : kIntra4x4Cost};
    TRANSCODED_KEEP_LOOP
    for (int block = 0; block < kLumaBlocks; block += kStep) {
      const int x = 4 * ColumnOf(block);
      const int y = 4 * RowOf(block);
      const Availability has = AvailabilityOf(block, kSide / 4);
      const int expected = ExpectedMode(block, has);
      scratch_.predictor.Prepare<kSide>(scratch_.luma, x, y, has);
      bool has_levels = false;
      const Winner winner = kSide == 8 ? CodeQuadrant(block, has, expected, has_levels)
                                       : CodeBlock(block, has, expected, has_levels);
      luma.cost += winner.cost;
      if (has_levels) luma.blocks |= ((1 << kStep) - 1) << block;
      if (luma.cost + common_cost_ >= context_.best_cost) return;
      ForEach(2 * kSide, [&](int i) {
        // Only the last row and column are predicted from.
        const int column = x + (i < kSide ? i : kSide - 1);
        const int row = y + (i < kSide ? kSide - 1 : i - kSide);
        if (i < 2 * kSide - 1) scratch_.luma.At(column, row) = attempt.samples.At(0, column, row);
        if (i >= kStep) return;
        const int mode = winner.index;
        attempt.intra_mode[block + i] = static_cast<uint8_t>(mode);
        attempt.syntax.intra_mode_code[block + i] =
            static_cast<int8_t>(mode == expected  ? -1
                                : mode < expected ? mode
                                                  : mode - 1);
      });
    }
    Offer(kSide == 8 ? MacroblockType::kIntra8x8 : MacroblockType::kIntra4x4, luma, 0);
  }

  // `width` is in blocks.
  TRANSCODED_PIXEL Availability AvailabilityOf(int block, int width) const {
    const int column = ColumnOf(block);
    const int row = RowOf(block);
    const int right = column + width;
    const bool above_right = row == 0 ? (right < 4 ? has_.above : has_.above_right)
                                      : right < 4 && BlockAt(right, row - 1) < block;
    return {column > 0 || has_.left, row > 0 || has_.above, above_right};
  }

  TRANSCODED_PIXEL int ExpectedMode(int block, Availability has) const {
    if (!has.left || !has.above) return kDc;
    const int column = ColumnOf(block);
    const int row = RowOf(block);
    const uint8_t* own = context_.next().intra_mode;
    return Min((column > 0 ? own : bench_.neighbours[kLeft].intra_mode)[BlockAt(column + 3, row)],
               (row > 0 ? own : bench_.neighbours[kAbove].intra_mode)[BlockAt(column, row + 3)]);
  }

  TRANSCODED_PIXEL static int ModeCost(int mode, int expected) {
    return mode == expected ? kExpectedModeCost : kOtherModeCost;
  }

  // Codes a 4x4 block in every mode at once, and keeps the best. Returns its mode and cost.
  TRANSCODED_PIXEL Winner CodeBlock(int block, Availability has, int expected, bool& has_levels) {
    Attempt& attempt = context_.next();
    const Winner winner = Cheapest(kDirectionalModes, [&](int mode) {
      if (!AllowsDirectional(has, mode)) return +kForbidden;
      scratch_.predictions[mode] = scratch_.predictor.Predict4x4(mode);
      bench_.block_cost[mode] =
          Code4x4(bench_.source.block[block], scratch_.predictions[mode], false, kLeastUsefulCost,
                  context_.luma, bench_.spare_levels[mode], bench_.dc[mode]);
      return bench_.block_cost[mode].coded + ModeCost(mode, expected);
    });
    has_levels = bench_.block_cost[winner.index].has_levels();
    const bool fits = All(1, [&](int) {
      attempt.samples.block[block] = scratch_.predictions[winner.index];
      if (!has_levels) return true;
      attempt.levels[block] = bench_.spare_levels[winner.index];
      return Reconstruct4x4(&attempt.levels[block], 0, context_.luma, attempt.samples.block[block]);
    });
    return {winner.index, fits ? winner.cost : kForbidden};
  }

  // Codes an 8x8 block in the four modes with the least SATD, and keeps the best.
  TRANSCODED_PIXEL Winner CodeQuadrant(int block, Availability has, int expected,
                                       bool& has_levels) {
    Attempt& attempt = context_.next();
    const Block* source = &bench_.source.block[block];
    ForEach(kDirectionalModes * 4, [&](int i) {
      scratch_.satd[i] = Satd(source[i & 3], scratch_.predictor.Predict8x8(i >> 2, i & 3));
    });
    ForEach(kDirectionalModes, [&](int mode) {
      const int* satd = &scratch_.satd[4 * mode];
      const int cost = (satd[0] + satd[1] + satd[2] + satd[3]) * kBit +
                       ModeCost(mode, expected) * context_.satd_per_bit / kBit;
      scratch_.mode_cost[mode] = (AllowsDirectional(has, mode) ? cost : kForbidden) * 16 + mode;
    });
    ForEach(kDirectionalModes, [&](int mode) {
      int rank = 0;
      for (const int other : scratch_.mode_cost) rank += other < scratch_.mode_cost[mode] ? 1 : 0;
      if (rank < 4) scratch_.shortlist[rank] = mode;
    });
    ForEach(kLumaBlocks, [&](int i) {
      scratch_.predictions[i] = scratch_.predictor.Predict8x8(scratch_.shortlist[i >> 2], i & 3);
    });
    bench_.residual_8x8.Code(source, 0, scratch_.predictions, context_.luma, bench_.spare_levels);
    const Winner winner = Cheapest(4, [&](int i) {
      const int mode = scratch_.shortlist[i];
      if (!AllowsDirectional(has, mode)) return +kForbidden;
      return bench_.residual_8x8.cost(i).coded + ModeCost(mode, expected);
    });
    has_levels = bench_.residual_8x8.cost(winner.index).has_levels();
    ForEach(4, [&](int i) {
      attempt.samples.block[block + i] = scratch_.predictions[4 * winner.index + i];
      attempt.levels[block + i] = bench_.spare_levels[4 * winner.index + i];
    });
    const bool fits =
        !has_levels || bench_.residual_8x8.Reconstruct(attempt.levels, 0xf << block, context_.luma,
                                                       attempt.samples.block);
    return {scratch_.shortlist[winner.index], fits ? winner.cost : kForbidden};
  }

  MacroblockContext& context_;
  Workbench& bench_;
  Scratch& scratch_;
  Availability has_;
  int chroma_mode_ = kDc;
  CodedPart chroma_{};
  // What every attempt costs besides its luma.
  int common_cost_ = 0;
};

}  // namespace transcoded::h264

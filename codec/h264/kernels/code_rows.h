#pragma once

#include "codec/h264/kernels/inter_choice.h"
#include "codec/h264/kernels/intra_choice.h"
#include "codec/h264/kernels/wavefront.h"

namespace transcoded::h264 {

// Chooses how to code each macroblock, knowing what its neighbours chose, and reconstructs it. A
// warp does one row after another.
struct CodeRows {
  static constexpr const char* kKernel = "TranscodedH264CodeRows";
  static constexpr int kColumnsPerWarp = 3;
  using Job = CodingJob;

  struct Scratch {
    Workbench bench;
    union {
      InterChoice::Scratch inter;
      IntraChoice::Scratch intra;
    };
  };

  // Most rows are waiting at any time, and a warp that waits keeps other kernels off the card.
  TRANSCODED_PIXEL static Grid WarpsFor(Grid grid) {
    return {1, Min(grid.rows, 1 + grid.columns / kColumnsPerWarp)};
  }

  TRANSCODED_PIXEL static void Run(const Job& job, int /*column*/, int /*row*/, Scratch& scratch) {
    Wavefront wavefront(job.working, kCodingPass);
    while (wavefront.TakeRow()) CodeRow(job, wavefront, scratch);
  }

 private:
  TRANSCODED_PIXEL static void CodeRow(const Job& job, Wavefront& wavefront, Scratch& scratch) {
    const Grid grid = job.working.grid;
    const int y = wavefront.row();
    int last_qp = -1;
    TRANSCODED_KEEP_LOOP
    for (int x = 0; x < grid.columns; ++x) {
      const int macroblock = grid.IndexOf(x, y);
      Copy(job.source.samples()[macroblock], scratch.bench.source);
      const int pricing_qp = PricingQp(job, macroblock);
      const bool keep_qp = last_qp >= 0 && Abs(pricing_qp - last_qp * kQpUnit) < kLeastQpChange;
      const int qp = keep_qp ? last_qp : RoundQp(pricing_qp);
      const int cost_per_error = CostPerError(pricing_qp);
      MacroblockContext context{job,
                                scratch.bench,
                                x,
                                y,
                                SatdPerBit(pricing_qp),
                                Quantiser::For(qp, cost_per_error),
                                Quantiser::For(kTransformTables.chroma_qp[qp], cost_per_error)};
      if (!wavefront.WaitForAbove(x)) return;
      LoadNeighbours(context);
      Choose(context, scratch);
      // The bare samples can always be sent.
      if (PcmIsCheaper(context) || !Reconstruct(context)) UsePcm(context);
      const Attempt& best = context.best();
      Copy(best.samples, job.working.samples()[macroblock]);
      StoreState(context, qp);
      wavefront.Finish(x);
      StoreSyntax(job.working.coded(), macroblock, best, qp);
      if (SendsQp(best.syntax.type, best.syntax.coded_blocks)) last_qp = qp;
    }
    Once([&] { job.working.rows()[y].last_qp = last_qp; });
  }

  // The one on the left is still there from the macroblock before.
  TRANSCODED_PIXEL static void LoadNeighbours(const MacroblockContext& context) {
    const WorkingPicture& picture = context.job.working;
    ForEach(4, [&](int neighbour) {
      const int x = context.x + (neighbour == kLeft ? -1 : neighbour - kAbove);
      const int y = context.y - (neighbour == kLeft ? 0 : 1);
      MacroblockState& state = context.bench.neighbours[neighbour];
      if (!picture.grid.Contains(x, y)) {
        state = {};
        for (Motion& motion : state.motion) motion.lists = kUnavailable;
      } else if (neighbour != kLeft) {
        state = picture.states()[picture.grid.IndexOf(x, y)];
      }
    });
  }

  TRANSCODED_PIXEL static void Choose(MacroblockContext& context, Scratch& scratch) {
    const bool predicted = context.job.reference_count > 0;
    const int rival_cost = predicted ? InterChoice(context, scratch.inter).Run() : kForbidden;
    if (!predicted || (rival_cost > 0 && IntraMayRival(context)))
      IntraChoice(context, scratch.intra).Run(rival_cost);
  }

  TRANSCODED_PIXEL static bool IntraMayRival(const MacroblockContext& context) {
    const CodingJob& job = context.job;
    const MacroblockEstimate& estimate =
        job.source.estimates()[job.source.grid.IndexOf(context.x, context.y)];
    const int share = job.reference_count == 2 ? kShareToTryIntraInB : kShareToTryIntraInP;
    return estimate.inter_cost * 16 >= estimate.intra_cost * share;
  }

  TRANSCODED_PIXEL static bool PcmIsCheaper(const MacroblockContext& context) {
    // Levels allow a macroblock 3,200 bits, and the estimate of them may be a little low.
    constexpr int kPcmCost = 2700 * kBit;
    // From QP 42 on no macroblock comes near that, and a high cost is all error.
    constexpr int kOctavesWithPcm = 7;
    return context.luma.octave < kOctavesWithPcm && kPcmCost < context.best_cost;
  }

  TRANSCODED_PIXEL static void UsePcm(const MacroblockContext& context) {
    Attempt& attempt = context.best();
    Copy(context.bench.source, attempt.samples);
    Once([&] {
      attempt.syntax = {};
      attempt.syntax.type = MacroblockType::kPcm;
      for (Motion& motion : attempt.motion) motion = {};
    });
  }

  TRANSCODED_PIXEL static void StoreState(const MacroblockContext& context, int qp) {
    const Attempt& best = context.best();
    const MacroblockType type = best.syntax.type;
    MacroblockState& state = context.bench.neighbours[kLeft];
    ForEach(kLumaBlocks, [&](int i) {
      const bool directional =
          type == MacroblockType::kIntra4x4 || type == MacroblockType::kIntra8x8;
      state.intra_mode[i] = directional ? best.intra_mode[i] : uint8_t{kDc};
      if (i < 4) state.motion[i] = best.motion[i];
    });
    Once([&] {
      state.coded_blocks = best.syntax.coded_blocks;
      state.type = type;
      state.qp = static_cast<uint8_t>(qp);
      state.transform_8x8 = best.syntax.transform_8x8;
      const WorkingPicture& picture = context.job.working;
      picture.states()[picture.grid.IndexOf(context.x, context.y)] = state;
    });
  }

  TRANSCODED_PIXEL static void StoreSyntax(const CodedPicture& coded, int macroblock,
                                           const Attempt& best, int qp) {
    const bool pcm = best.syntax.type == MacroblockType::kPcm;
    const int blocks = best.syntax.coded_blocks;
    const int count = best.syntax.level_blocks();
    const int first = count > 0 ? Reserve(coded.summary().level_blocks, count) : 0;
    Levels* levels = coded.levels() + first;
    if (pcm) Copy(best.samples, *reinterpret_cast<Samples*>(levels));
    ForEach(kLevelBlocks + 1, [&](int block) {
      if (block == kLevelBlocks) {
        MacroblockSyntax syntax = best.syntax;
        syntax.qp = static_cast<uint8_t>(qp);
        syntax.first_levels = first;
        coded.syntax()[macroblock] = syntax;
      } else if ((blocks >> block & 1) != 0) {
        levels[CountBits(blocks & ((1 << block) - 1))] = best.levels[block];
      }
    });
  }
};

}  // namespace transcoded::h264

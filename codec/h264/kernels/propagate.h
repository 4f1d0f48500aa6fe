#pragma once

#include "codec/h264/kernels/cost.h"

namespace transcoded::h264 {

// Credits the macroblocks that a picture is predicted from with what they save it, and with what it
// saves later pictures in turn. Those then get a lower QP. A lane does one macroblock.
//
// A B-frame passes its credit on once. A P-frame does so each time the lookahead moves on, and so
// it clears what other P-frames have given it.
struct Propagate {
  static constexpr const char* kKernel = "TranscodedH264Propagate";
  using Job = EstimateJob;

  struct Scratch {};

  TRANSCODED_PIXEL static Grid WarpsFor(Grid grid) {
    return {(grid.columns + kLanes - 1) / kLanes, grid.rows};
  }

  TRANSCODED_PIXEL static void Run(const Job& job, int group, int y, Scratch& /*scratch*/) {
    const Grid grid = job.picture.grid;
    ForEach(Min(kLanes, grid.columns - group * kLanes), [&](int lane) {
      const int x = group * kLanes + lane;
      MacroblockEstimate& estimate = job.picture.estimates()[grid.IndexOf(x, y)];
      // Small enough that the credits of a whole region, all to one macroblock, do not overflow.
      constexpr uint32_t kMostWorth = 1 << 20;
      const uint64_t worth = Min<uint32_t>(TotalWorth(estimate), +kMostWorth);
      estimate.saves_p_frames = 0;
      const int saved = estimate.intra_cost - estimate.inter_cost;
      const auto credit = static_cast<uint32_t>(worth * (saved * 1024 / estimate.intra_cost) >>
                                                (estimate.motion.lists == kBoth ? 11 : 10));
      for (int list = 0; list < 2; ++list) {
        if (!estimate.motion.Uses(list)) continue;
        Share(job, list, 32 * x + estimate.motion.vector[list].x,
              32 * y + estimate.motion.vector[list].y, credit);
      }
    });
  }

 private:
  // Among the four macroblocks under a block at (x, y), which are in 32nds of a macroblock.
  TRANSCODED_PIXEL static void Share(const Job& job, int list, int x, int y, uint32_t credit) {
    const SourcePicture& reference = job.references[list];
    for (int i = 0; i < 4; ++i) {
      const int column = (x >> 5) + (i & 1);
      const int row = (y >> 5) + (i >> 1);
      const uint32_t area =
          ((i & 1) != 0 ? x & 31 : 32 - (x & 31)) * ((i & 2) != 0 ? y & 31 : 32 - (y & 31));
      if (area == 0 || !reference.grid.Contains(column, row)) continue;
      MacroblockEstimate& target = reference.estimates()[reference.grid.IndexOf(column, row)];
      AtomicAdd(job.reference_count == 2 ? target.saves_b_frames : target.saves_p_frames,
                (credit * area + 512) >> 10);
    }
  }
};

}  // namespace transcoded::h264

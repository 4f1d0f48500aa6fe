#pragma once

#include "codec/h264/kernels/cost.h"
#include "codec/h264/kernels/inter_prediction.h"

namespace transcoded::h264 {

// Finds each macroblock's motion, and its cost with and without it, at half size. A warp does one
// macroblock.
struct Estimate {
  static constexpr const char* kKernel = "TranscodedH264Estimate";
  using Job = EstimateJob;

  struct Scratch {
    Block source[4];
  };

  TRANSCODED_PIXEL static Grid WarpsFor(Grid grid) { return grid; }

  TRANSCODED_PIXEL static void Run(const Job& job, int x, int y, Scratch& scratch) {
    const PaddedPlanes half = job.picture.half_size();
    ForEach(4, [&](int i) {
      scratch.source[i] = RowReader(half, 0, 8 * x, 8 * y).BlockAt(4 * (i & 1), 2 * (i & 2));
    });
    const int intra_cost = IntraCost(half, x, y, scratch);
    Match best{{}, intra_cost};
    Motion motion{};
    TRANSCODED_KEEP_LOOP
    for (int list = 0; list < job.reference_count; ++list) {
      const Match match = Search(job, list, x, y, scratch);
      (list == 0 ? motion.vector[0] : motion.vector[1]) = match.vector;
      if (match.cost < best.cost) {
        best = match;
        motion.lists = 1 << list;
      }
    }
    if (job.reference_count == 2) {
      const int both = Sum(4, [&](int i) {
        const LumaPredictor earlier(job.references[0].half_size(), 8 * x, 8 * y, motion.vector[0]);
        const LumaPredictor later(job.references[1].half_size(), 8 * x, 8 * y, motion.vector[1]);
        return Satd(scratch.source[i], Average(earlier.Predict(i), later.Predict(i)));
      });
      if (both <= best.cost) {
        best.cost = both;
        motion.lists = kBoth;
      }
    }
    Once([&] {
      // Both vectors are kept whichever is used, to start the full search from.
      MacroblockEstimate& estimate = job.picture.estimates()[job.picture.grid.IndexOf(x, y)];
      estimate.motion = motion;
      estimate.intra_cost = intra_cost;
      estimate.inter_cost = best.cost;
      if (job.costs == nullptr) return;
      AtomicAdd(job.costs->intra, intra_cost);
      AtomicAdd(job.costs->inter, best.cost);
    });
  }

 private:
  struct Match {
    Vector vector;
    int cost;
  };

  // The best of predicting from above, from the left, and from both.
  TRANSCODED_PIXEL static int IntraCost(const PaddedPlanes& half, int x, int y,
                                        const Scratch& scratch) {
    const int kModeCost = 12;
    const uint8_t* corner = half.data + half.OffsetOf(0, 8 * x - 1, 8 * y - 1);
    return kModeCost + Least(3, [&](int mode) {
             int satd = 0;
             TRANSCODED_KEEP_LOOP
             for (int block = 0; block < 4; ++block) {
               satd += Satd(scratch.source[block], MakeBlock([&](int i, int j) {
                              const int above = corner[1 + 4 * (block & 1) + i];
                              const int left = corner[(1 + 2 * (block & 2) + j) * half.pitch()];
                              return mode == 0 ? above : mode == 1 ? left : (above + left + 1) >> 1;
                            }));
             }
             return satd;
           });
  }

  // Starts from no motion or from a coarse vector nearby, and closes in with ever finer grids.
  TRANSCODED_PIXEL static Match Search(const Job& job, int list, int x, int y,
                                       const Scratch& scratch) {
    constexpr int kSeeds = 10;
    constexpr int kGridPoints = 25;
    const PaddedPlanes reference = job.references[list].half_size();
    const Grid coarse = CoarseGrid(job.picture.grid);
    const int kCostPerBit = 2;
    Match best{};
    Vector seed{};
    TRANSCODED_KEEP_LOOP
    for (int round = 0; round < 4; ++round) {
      const int step = round == 1 ? 12 : round == 2 ? 4 : 1;
      const auto vector_of = [&](int i) {
        if (round > 0) {
          return MakeVector(best.vector.x + (i % 5 - 2) * step, best.vector.y + (i / 5 - 2) * step);
        }
        if (i == 0) return Vector{};
        const int cell =
            coarse.NearestTo(x / kCoarseSpan + (i - 1) % 3 - 1, y / kCoarseSpan + (i - 1) / 3 - 1);
        return job.picture.coarse_vectors()[2 * cell + list];
      };
      const auto bits_of = [&](Vector vector) {
        return kCostPerBit * (VectorBits(vector, seed) - 2);
      };
      const Winner winner = Cheapest(round == 0 ? kSeeds : kGridPoints, [&](int i) {
        const Vector vector = vector_of(i);
        return QuadrantSatd(scratch.source, reference, 8 * x, 8 * y, vector) + bits_of(vector);
      });
      const Vector vector = vector_of(winner.index);
      best = {vector, winner.cost - bits_of(vector)};
      if (round == 0) seed = vector;
      if (best.cost == 0) break;
    }
    return best;
  }
};

}  // namespace transcoded::h264

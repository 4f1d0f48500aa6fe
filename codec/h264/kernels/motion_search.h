#pragma once

#include "codec/h264/kernels/cost.h"
#include "codec/h264/kernels/inter_prediction.h"

namespace transcoded::h264 {

// A warp measures so many sets of vectors at once, with a lane for each quadrant of each.
inline constexpr int kTrials = kLanes / 4;

// Finds the best vectors for every shape, for all macroblocks at once. What the vectors will cost
// is not known yet, so the choice among them is left to the wavefront. A warp does one macroblock.
struct MotionSearch {
  static constexpr const char* kKernel = "TranscodedH264MotionSearch";
  using Job = CodingJob;

  struct Scratch {
    Samples source;
    SearchedMacroblock found;
    int cost[kShapes][4];
    Vector trial[kTrials][4];
    int trial_satd[kTrials][4];
  };

  TRANSCODED_PIXEL static Grid WarpsFor(Grid grid) { return grid; }

  TRANSCODED_PIXEL static void Run(const Job& job, int x, int y, Scratch& scratch) {
    if (x == 0) Once([&] { ResetWavefronts(job, y); });
    if (job.reference_count == 0) return;
    const int macroblock = job.source.grid.IndexOf(x, y);
    Copy(job.source.samples()[macroblock], scratch.source);
    ForEach(kShapes * 4, [&](int i) { scratch.found.quadrant[i >> 2][i & 3] = {}; });
    TRANSCODED_KEEP_LOOP
    for (int list = 0; list < job.reference_count; ++list) {
      ListSearch{job, scratch, x, y, list, SatdPerBit(PricingQp(job, macroblock))}.Run();
    }
    ForEach(kShapes * 4, [&](int i) {
      const int quadrant = i & 3;
      SearchedQuadrant found = scratch.found.quadrant[i >> 2][quadrant];
      if (job.reference_count == 2) {
        found.satd[kBoth - 1] = static_cast<uint16_t>(
            QuadrantSatd(&scratch.source.block[4 * quadrant], job.references[0].luma(),
                         job.references[1].luma(), 16 * x + 8 * (quadrant & 1),
                         16 * y + 4 * (quadrant & 2), {{found.vector[0], found.vector[1]}, kBoth}));
      }
      job.working.searched()[macroblock].quadrant[i >> 2][quadrant] = found;
    });
  }

 private:
  // This is the first kernel of every picture.
  TRANSCODED_PIXEL static void ResetWavefronts(const Job& job, int row) {
    job.working.rows()[row] = {{0, 0}, -1, {}};
    if (row == 0)
      job.working.coded().summary() = {job.serial, RoundQp(PricingQp(job, 0)), 0, {}, {}};
  }

  struct ListSearch {
    const Job& job;
    Scratch& scratch;
    int x;
    int y;
    int list;
    int satd_per_bit;

    TRANSCODED_PIXEL void Run() const {
      ForEach(kShapes * 4, [&](int i) { scratch.cost[i >> 2][i & 3] = kForbidden; });
      // Until there is a better guess at the vector that the neighbours will predict.
      Vector anchor = Seed(0);
      int shape = k16x16;
      // Zero tries the seeds.
      int step = 0;
      int moves = 0;
      TRANSCODED_KEEP_LOOP
      while (true) {
        const bool moved = (Try(shape, step, anchor) >> (4 * shape) & 0xf) != 0;
        if (step == 0) {
          anchor = Best(k16x16, 0);
          step = 4;
        } else if (moved && step != 2 && ++moves < (shape == k16x16 ? 4 : 2)) {
          continue;
        } else if (step > 1) {
          step /= 2;
          moves = 0;
        } else {
          anchor = Best(k16x16, 0);
          shape = NextShape(shape);
          if (shape == k16x16) return;
          step = shape == k8x8 ? 4 : 1;
          moves = 0;
        }
      }
    }

    // Halves are refined last, and only if quadrants gain enough to pay for another vector.
    TRANSCODED_PIXEL int NextShape(int shape) const {
      const int whole = scratch.cost[k16x16][0];
      if (shape == k16x16) return whole > 40 * satd_per_bit ? k8x8 : k16x16;
      if (shape != k8x8) return shape == k16x8 ? k8x16 : k16x16;
      const int* parts = scratch.cost[k8x8];
      const int gain = whole - (parts[0] + parts[1] + parts[2] + parts[3]);
      return gain > 0 * satd_per_bit ? k16x8 : k16x16;
    }

    TRANSCODED_PIXEL Vector Best(int shape, int quadrant) const {
      return scratch.found.quadrant[shape][quadrant].vector[list];
    }

    // The lookahead's vectors for this macroblock and those around it, and no motion.
    TRANSCODED_PIXEL Vector Seed(int i) const {
      if (i == kTrials - 1) return {};
      const Vector place = i == 0 ? Vector{} : VectorAround(job, {}, i - 1, i > 4 ? 2 : 1);
      const int macroblock = job.source.grid.NearestTo(x + place.x, y + place.y);
      const Vector half = job.source.estimates()[macroblock].motion.vector[list];
      return AllowedVector(job, 2 * half.x, 2 * half.y);
    }

    // Tries the vectors around each partition's best. Any shape whose partitions the trials fit
    // takes what is better for it. Returns a bit for each quadrant of each shape that did.
    TRANSCODED_PIXEL int Try(int shape, int step, Vector anchor) const {
      ForEach(kLanes, [&](int lane) {
        const int trial = lane >> 2;
        const int quadrant = lane & 3;
        const Vector vector =
            step == 0 ? Seed(trial) : VectorAround(job, Best(shape, quadrant), trial, step);
        scratch.trial[trial][quadrant] = vector;
        scratch.trial_satd[trial][quadrant] =
            QuadrantSatd(&scratch.source.block[4 * quadrant], job.references[list].luma(),
                         16 * x + 8 * (quadrant & 1), 16 * y + 4 * (quadrant & 2), vector);
      });
      return Mask(kShapes * 4, [&](int i) {
        return (i >> 2 & shape) == shape && TakeBest(i >> 2, i & 3, anchor);
      });
    }

    TRANSCODED_PIXEL bool TakeBest(int shape, int quadrant, Vector anchor) const {
      SearchedQuadrant& found = scratch.found.quadrant[shape][quadrant];
      const auto cost_of = [&](int satd, Vector vector) {
        return satd * kBit +
               (VectorBits(vector, anchor) * satd_per_bit * (shape == k16x16 ? 8 : 16) >> 4);
      };
      // The quadrants of a partition all come to the same answer.
      int best = scratch.cost[shape][quadrant];
      int winner = -1;
      TRANSCODED_UNROLL
      for (int trial = 0; trial < kTrials; ++trial) {
        const int* satd = scratch.trial_satd[trial];
        const int beside = (shape & k8x16) != 0 ? 0 : 1;
        const int below = (shape & k16x8) != 0 ? 0 : 1;
        const int sum = satd[quadrant] + beside * satd[quadrant ^ 1] +
                        below * (satd[quadrant ^ 2] + beside * satd[quadrant ^ 3]);
        const int cost = cost_of(sum, scratch.trial[trial][quadrant]);
        if (cost < best) {
          best = cost;
          winner = trial;
        }
      }
      if (winner < 0) return false;
      scratch.cost[shape][quadrant] = best;
      found.vector[list] = scratch.trial[winner][quadrant];
      found.satd[list] = static_cast<uint16_t>(scratch.trial_satd[winner][quadrant]);
      return true;
    }
  };
};

}  // namespace transcoded::h264

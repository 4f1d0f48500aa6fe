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
    // By list.
    int cost[2][kShapes][4];
    int block_satd[kShapes * kLumaBlocks];
    Vector trial[kTrials][4];
    alignas(16) int trial_satd[kTrials][4];
    int trial_bits_cost[kTrials][4];
  };

  TRANSCODED_PIXEL static Grid WarpsFor(Grid grid) { return grid; }

  TRANSCODED_PIXEL static void Run(const Job& job, int x, int y, Scratch& scratch) {
    if (x == 0) Once([&] { ResetWavefronts(job, y); });
    if (job.reference_count == 0) return;
    const int macroblock = job.source.grid.IndexOf(x, y);
    Copy(job.source.samples()[macroblock], scratch.source);
    ForEach(kShapes * 4, [&](int i) {
      scratch.found.quadrant[i >> 2][i & 3] = {};
      scratch.cost[0][i >> 2][i & 3] = scratch.cost[1][i >> 2][i & 3] = kForbidden;
    });
    const int satd_per_bit = SatdPerBit(PricingQp(job, macroblock));
    int least_satd = 0;
    bool split = false;
    // The whole macroblock, and then its partitions if that leaves enough to gain.
    TRANSCODED_KEEP_LOOP
    while (true) {
      TRANSCODED_KEEP_LOOP
      for (int list = 0; list < job.reference_count; ++list) {
        ListSearch{job, scratch, x, y, list, satd_per_bit}.Run(split ? k8x8 : k16x16);
      }
      const int shapes = split ? kShapes : 1;
      if (job.reference_count == 2) MeasureBoth(job, x, y, shapes, scratch);
      least_satd = Least(shapes, [&](int shape) {
        return LeastSatd(job, scratch.found.quadrant[shape]) + (shape == k16x16 ? 0
                                                                : shape == k8x8
                                                                    ? kFurtherQuadrantsBits
                                                                    : kFurtherHalfBits) *
                                                                   satd_per_bit / kBit;
      });
      if (split || least_satd * kBit <
                       (job.reference_count == 2 ? kBitsToSplitB : kBitsToSplitP) * satd_per_bit)
        break;
      split = true;
    }
    SearchedMacroblock& result = job.working.searched()[macroblock];
    ForEach(kShapes * 4,
            [&](int i) { result.quadrant[i >> 2][i & 3] = scratch.found.quadrant[i >> 2][i & 3]; });
    Once([&] {
      result.least_satd = least_satd;
      result.split = split;
    });
  }

 private:
  // This is the first kernel of every picture.
  TRANSCODED_PIXEL static void ResetWavefronts(const Job& job, int row) {
    job.working.rows()[row] = {{0, 0}, -1, {}};
    if (row == 0)
      job.working.coded().summary() = {job.serial, RoundQp(PricingQp(job, 0)), 0, {}, {}};
  }

  // Fills in the SATDs of predicting from both lists.
  TRANSCODED_PIXEL static void MeasureBoth(const Job& job, int x, int y, int shapes,
                                           Scratch& scratch) {
    ForEach(shapes * kLumaBlocks, [&](int i) {
      const int block = i & 15;
      const SearchedQuadrant& found = scratch.found.quadrant[i >> 4][block >> 2];
      const auto predict = [&](int list) {
        return LumaPredictor(job.references[list].luma(), 16 * x + 4 * ColumnOf(block),
                             16 * y + 4 * RowOf(block), found.vector[list])
            .Predict(0);
      };
      scratch.block_satd[i] = Satd(scratch.source.block[block], Average(predict(0), predict(1)));
    });
    ForEach(shapes * 4, [&](int i) {
      const int* satd = &scratch.block_satd[4 * i];
      scratch.found.quadrant[i >> 2][i & 3].satd[kBoth - 1] =
          static_cast<uint16_t>(satd[0] + satd[1] + satd[2] + satd[3]);
    });
  }

  TRANSCODED_PIXEL static int LeastSatd(const Job& job, const SearchedQuadrant* quadrants) {
    int least = INT32_MAX;
    for (int i = 0; i < 2 * job.reference_count - 1; ++i) {
      least = Min(least, quadrants[0].satd[i] + quadrants[1].satd[i] + quadrants[2].satd[i] +
                             quadrants[3].satd[i]);
    }
    return least;
  }

  struct ListSearch {
    const Job& job;
    Scratch& scratch;
    int x;
    int y;
    int list;
    int satd_per_bit;

    // From 16x16 alone, or from 8x8 on to the halves.
    TRANSCODED_PIXEL void Run(int shape) const {
      // It stands in for the vector that the neighbours will predict.
      Vector anchor = shape == k16x16 ? Seed(0) : Best(k16x16, 0);
      // In quarter samples. Zero tries the seeds.
      int step = shape == k16x16 ? 0 : 2;
      int moves = 0;
      TRANSCODED_KEEP_LOOP
      while (true) {
        const bool moved = (Try(shape, step, anchor) >> (4 * shape) & 0xf) != 0;
        if (step == 0) {
          if (scratch.cost[list][k16x16][0] <
              (job.reference_count == 2 ? kBitsToRefineB : kBitsToRefineP) * satd_per_bit)
            return;
          anchor = Best(k16x16, 0);
          step = 2;
        } else if (moved && step > 1 && ++moves < kMostHalfSampleRounds) {
          continue;
        } else if (step > 1) {
          step = 1;
        } else if (shape == k16x8 || (shape == k8x8 && HalvesMayPay())) {
          shape = shape == k8x8 ? k16x8 : k8x16;
        } else {
          return;
        }
      }
    }

    TRANSCODED_PIXEL bool HalvesMayPay() const {
      const int* parts = scratch.cost[list][k8x8];
      const int gain = scratch.cost[list][k16x16][0] - (parts[0] + parts[1] + parts[2] + parts[3]);
      return gain > kBitsToTryHalves * satd_per_bit;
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
        // At half the price, since the anchor is only a guess.
        scratch.trial_bits_cost[trial][quadrant] = VectorBits(vector, anchor) * satd_per_bit / 2;
        scratch.trial_satd[trial][quadrant] =
            QuadrantSatd(&scratch.source.block[4 * quadrant], job.references[list].luma(),
                         16 * x + 8 * (quadrant & 1), 16 * y + 4 * (quadrant & 2), vector);
      });
      return Mask(kShapes * 4,
                  [&](int i) { return (i >> 2 & shape) == shape && TakeBest(i >> 2, i & 3); });
    }

    TRANSCODED_PIXEL bool TakeBest(int shape, int quadrant) const {
      SearchedQuadrant& found = scratch.found.quadrant[shape][quadrant];
      // The quadrants of a partition all come to the same answer.
      int best = scratch.cost[list][shape][quadrant];
      int winner = -1;
      TRANSCODED_UNROLL
      for (int trial = 0; trial < kTrials; ++trial) {
        const int* satd = scratch.trial_satd[trial];
        const int beside = (shape & k8x16) != 0 ? 0 : 1;
        const int below = (shape & k16x8) != 0 ? 0 : 1;
        const int sum = satd[quadrant] + beside * satd[quadrant ^ 1] +
                        below * (satd[quadrant ^ 2] + beside * satd[quadrant ^ 3]);
        const int cost = sum * kBit + scratch.trial_bits_cost[trial][quadrant];
        if (cost < best) {
          best = cost;
          winner = trial;
        }
      }
      if (winner < 0) return false;
      scratch.cost[list][shape][quadrant] = best;
      found.vector[list] = scratch.trial[winner][quadrant];
      found.satd[list] = static_cast<uint16_t>(scratch.trial_satd[winner][quadrant]);
      return true;
    }
  };
};

}  // namespace transcoded::h264

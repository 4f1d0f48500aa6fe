#pragma once

#include "codec/h264/kernels/cost.h"
#include "codec/h264/kernels/inter_prediction.h"

namespace transcoded::h264 {

// Finds a macroblock's motion, and its cost with and without it, at half size.
class Estimator {
 public:
  struct Scratch {
    Block source[4];
    int satd[12];
  };

  TRANSCODED_PIXEL Estimator(const EstimateJob& job, int x, int y, Scratch& scratch)
      : job_(job), x_(x), y_(y), scratch_(scratch) {}

  // Both vectors are kept whichever is used, to start the full search from.
  TRANSCODED_PIXEL MacroblockEstimate Run() const {
    ForEach(4, [&](int i) {
      scratch_.source[i] =
          RowReader(job_.picture.half_size(), 0, 8 * x_, 8 * y_).BlockAt(4 * (i & 1), 2 * (i & 2));
    });
    MacroblockEstimate estimate{};
    Motion& motion = estimate.motion;
    estimate.inter_cost = estimate.intra_cost = IntraCost();
    TRANSCODED_KEEP_LOOP
    for (int list = 0; list < job_.reference_count; ++list) {
      (list == 0 ? motion.vector[0] : motion.vector[1]) = Search(list);
    }
    if (job_.reference_count == 0) return estimate;
    const int sets = 2 * job_.reference_count - 1;
    const Winner best = CheapestOf(sets, [&](int set, int block) {
      const auto predict = [&](int list) {
        return LumaPredictor(job_.references[list].half_size(), 8 * x_ + 4 * (block & 1),
                             8 * y_ + 2 * (block & 2),
                             list == 0 ? motion.vector[0] : motion.vector[1])
            .Predict(0);
      };
      return Average(predict(set + 1 == kLater ? 1 : 0), predict(set + 1 == kEarlier ? 0 : 1));
    });
    if (best.cost < estimate.intra_cost) {
      estimate.inter_cost = best.cost;
      motion.lists = best.index + 1;
    }
    return estimate;
  }

 private:
  // Of up to three predictions, the one with the least SATD.
  template <class Predict>
  TRANSCODED_PIXEL Winner CheapestOf(int count, Predict predict) const {
    ForEach(4 * count, [&](int i) {
      scratch_.satd[i] = Satd(scratch_.source[i & 3], predict(i >> 2, i & 3));
    });
    return Cheapest(count, [&](int i) {
      const int* satd = &scratch_.satd[4 * i];
      return satd[0] + satd[1] + satd[2] + satd[3];
    });
  }

  // The best of predicting from above, from the left, and from both.
  TRANSCODED_PIXEL int IntraCost() const {
    const PaddedPlanes half = job_.picture.half_size();
    return kEstimatedModeSatd +
           CheapestOf(3, [&](int mode, int block) {
             const uint32_t top =
                 LoadWord(half.data + half.OffsetOf(0, 8 * x_ + 4 * (block & 1), 8 * y_ - 1));
             const Block above{{top, top, top, top}};
             Block left;
             TRANSCODED_UNROLL
             for (int i = 0; i < 4; ++i) {
               left.row[i] = half.data[half.OffsetOf(0, 8 * x_ - 1, 8 * y_ + 2 * (block & 2) + i)] *
                             0x01010101U;
             }
             return mode == 0 ? above : mode == 1 ? left : Average(above, left);
           }).cost;
  }

  // Starts from no motion or from a coarse vector nearby, and closes in with ever finer grids.
  TRANSCODED_PIXEL Vector Search(int list) const {
    constexpr int kSeeds = 10;
    constexpr int kGridPoints = 25;
    constexpr int kLastRound = 3;
    const PaddedPlanes reference = job_.references[list].half_size();
    const Grid coarse = CoarseGrid(job_.picture.grid);
    Vector best{};
    Vector seed{};
    TRANSCODED_KEEP_LOOP
    for (int round = 0; round <= kLastRound; ++round) {
      const int step = round == 1 ? 12 : round == 2 ? 4 : 1;
      const auto vector_of = [&](int i) {
        if (round > 0) return MakeVector(best.x + (i % 5 - 2) * step, best.y + (i / 5 - 2) * step);
        if (i == 0) return Vector{};
        const int cell = coarse.NearestTo(x_ / kCoarseSpan + (i - 1) % 3 - 1,
                                          y_ / kCoarseSpan + (i - 1) / 3 - 1);
        return job_.picture.coarse_vectors()[2 * cell + list];
      };
      const Winner winner = Cheapest(round == 0 ? kSeeds : kGridPoints, [&](int i) {
        const Vector vector = vector_of(i);
        return kEstimatedSadPerBit * (VectorBits(vector, seed) - 2) +
               (round < kLastRound ? WholeSampleSad(reference, vector) : Sad(reference, vector));
      });
      best = vector_of(winner.index);
      if (round == 0) seed = best;
      if (winner.cost < kGoodEnoughSad) break;
    }
    return best;
  }

  TRANSCODED_PIXEL int WholeSampleSad(const PaddedPlanes& reference, Vector vector) const {
    const RowReader reader(reference, 0, IntoPadding(8 * x_ + (vector.x >> 2), reference.width, 1),
                           IntoPadding(8 * y_ + (vector.y >> 2), reference.height, 1));
    return SadOf([&](int block) { return reader.BlockAt(4 * (block & 1), 2 * (block & 2)); });
  }

  TRANSCODED_PIXEL int Sad(const PaddedPlanes& reference, Vector vector) const {
    const LumaPredictor predictor(reference, 8 * x_, 8 * y_, vector);
    return SadOf([&](int block) { return predictor.Predict(block); });
  }

  template <class Predict>
  TRANSCODED_PIXEL int SadOf(Predict predict) const {
    int sad = 0;
    TRANSCODED_UNROLL
    for (int i = 0; i < 4; ++i) sad += h264::Sad(scratch_.source[i], predict(i));
    return sad;
  }

  const EstimateJob& job_;
  int x_;
  int y_;
  Scratch& scratch_;
};

// Estimates every macroblock from the picture's references. A warp does one.
struct Estimate {
  static constexpr const char* kKernel = "TranscodedH264Estimate";
  using Job = EstimateJob;
  using Scratch = Estimator::Scratch;

  TRANSCODED_PIXEL static Grid WarpsFor(Grid grid) { return grid; }

  TRANSCODED_PIXEL static void Run(const Job& job, int x, int y, Scratch& scratch) {
    const MacroblockEstimate found = Estimator(job, x, y, scratch).Run();
    Once([&] {
      MacroblockEstimate& estimate = job.picture.estimates()[job.picture.grid.IndexOf(x, y)];
      estimate.motion = found.motion;
      estimate.intra_cost = found.intra_cost;
      estimate.inter_cost = found.inter_cost;
    });
  }
};

// Sums up a picture's costs, from one macroblock in four unless it has few. A warp does one.
struct Scan {
  static constexpr const char* kKernel = "TranscodedH264Scan";
  using Job = EstimateJob;
  using Scratch = Estimator::Scratch;

  TRANSCODED_PIXEL static int StrideFor(Grid grid) { return grid.count() < 400 ? 1 : 2; }

  TRANSCODED_PIXEL static Grid WarpsFor(Grid grid) {
    const int stride = StrideFor(grid);
    return {(grid.columns + stride - 1) / stride, (grid.rows + stride - 1) / stride};
  }

  TRANSCODED_PIXEL static void Run(const Job& job, int x, int y, Scratch& scratch) {
    const int stride = StrideFor(job.picture.grid);
    const MacroblockEstimate found = Estimator(job, stride * x, stride * y, scratch).Run();
    Once([&] {
      AtomicAdd(job.costs->intra, stride * stride * found.intra_cost);
      AtomicAdd(job.costs->inter, stride * stride * found.inter_cost);
    });
  }
};

}  // namespace transcoded::h264

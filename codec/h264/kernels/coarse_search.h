#pragma once

#include "codec/h264/kernels/jobs.h"

namespace transcoded::h264 {

// Tries every vector up to 128 samples long, at an eighth of the size. A warp does one cell of the
// coarse grid.
struct CoarseSearch {
  static constexpr const char* kKernel = "TranscodedH264CoarseSearch";
  static constexpr int kSide = 2 * kCoarseSpan;
  static constexpr int kReach = kLanes / 2;
  static constexpr int kWindow = kSide + 2 * kReach;
  using Job = EstimateJob;

  struct Scratch {
    uint8_t source[kSide][kSide];
    uint8_t window[kWindow][kWindow];
  };

  TRANSCODED_PIXEL static Grid WarpsFor(Grid grid) { return CoarseGrid(grid); }

  TRANSCODED_PIXEL static void Run(const Job& job, int x, int y, Scratch& scratch) {
    // The next kernel adds to these.
    if (x == 0 && y == 0 && job.costs != nullptr) Once([&] { *job.costs = {}; });
    const Grid size{2 * job.picture.grid.columns, 2 * job.picture.grid.rows};
    const uint8_t* source = job.picture.eighth_size();
    ForEach(kSide * kSide, [&](int i) {
      scratch.source[i / kSide][i % kSide] =
          source[size.NearestTo(kSide * x + i % kSide, kSide * y + i / kSide)];
    });
    TRANSCODED_KEEP_LOOP
    for (int list = 0; list < job.reference_count; ++list) {
      const uint8_t* reference = job.references[list].eighth_size();
      ForEach(kWindow * kWindow, [&](int i) {
        scratch.window[i / kWindow][i % kWindow] = reference[size.NearestTo(
            kSide * x - kReach + i % kWindow, kSide * y - kReach + i / kWindow)];
      });
      const int best = Least(kLanes * kLanes, [&](int i) {
        return CostAt(scratch, i % kLanes, i / kLanes) * kLanes * kLanes + i;
      });
      // In quarter samples of the half-size picture.
      const Vector vector =
          MakeVector(16 * (best % kLanes - kReach), 16 * (best / kLanes % kLanes - kReach));
      Once([&] {
        job.picture.coarse_vectors()[2 * CoarseGrid(job.picture.grid).IndexOf(x, y) + list] =
            vector;
      });
    }
  }

 private:
  TRANSCODED_PIXEL static int CostAt(const Scratch& scratch, int left, int top) {
    // Where nothing tells them apart, the shortest vector wins.
    int cost = 2 * (Abs(left - kReach) + Abs(top - kReach));
    for (int y = 0; y < kSide; ++y) {
      for (int x = 0; x < kSide; ++x) {
        cost += Abs(scratch.source[y][x] - scratch.window[top + y][left + x]);
      }
    }
    return cost;
  }
};

}  // namespace transcoded::h264

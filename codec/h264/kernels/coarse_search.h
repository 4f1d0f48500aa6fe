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
    // Four samples to a word.
    uint32_t source[kSide][kSide / 4];
    uint32_t window[kWindow][kWindow / 4];
  };

  TRANSCODED_PIXEL static Grid WarpsFor(Grid grid) { return CoarseGrid(grid); }

  TRANSCODED_PIXEL static void Run(const Job& job, int x, int y, Scratch& scratch) {
    // The next kernel adds to these.
    if (x == 0 && y == 0 && job.costs != nullptr) Once([&] { *job.costs = {}; });
    const Grid size{2 * job.picture.grid.columns, 2 * job.picture.grid.rows};
    const uint8_t* source = job.picture.eighth_size();
    const auto word_at = [&](const uint8_t* plane, int left, int top) {
      uint32_t word = 0;
      TRANSCODED_UNROLL
      for (int i = 0; i < 4; ++i)
        word |= uint32_t{plane[size.NearestTo(kSide * x + left + i, kSide * y + top)]} << (8 * i);
      return word;
    };
    ForEach(kSide * 2,
            [&](int i) { scratch.source[i / 2][i % 2] = word_at(source, 4 * (i % 2), i / 2); });
    TRANSCODED_KEEP_LOOP
    for (int list = 0; list < job.reference_count; ++list) {
      const uint8_t* reference = job.references[list].eighth_size();
      constexpr int kWords = kWindow / 4;
      ForEach(kWindow * kWords, [&](int i) {
        scratch.window[i / kWords][i % kWords] =
            word_at(reference, 4 * (i % kWords) - kReach, i / kWords - kReach);
      });
      const int best = Least(kLanes * kLanes, [&](int i) {
        return CostAt(scratch, i & (kLanes - 1), i >> 5) * kLanes * kLanes + i;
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
    TRANSCODED_UNROLL
    for (int y = 0; y < kSide; ++y) {
      const uint32_t* words = &scratch.window[top + y][left >> 2];
      TRANSCODED_UNROLL
      for (int i = 0; i < 2; ++i) {
        const auto word =
            static_cast<uint32_t>((uint64_t{words[i + 1]} << 32 | words[i]) >> (8 * (left & 3)));
        cost = AddSad(scratch.source[y][i], word, cost);
      }
    }
    return cost;
  }
};

}  // namespace transcoded::h264

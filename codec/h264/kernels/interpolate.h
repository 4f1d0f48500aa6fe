#pragma once

#include "codec/h264/kernels/jobs.h"

namespace transcoded::h264 {

// Makes a reference picture of a reconstruction: pads it, and adds luma's half samples (8.4.2.2.1
// of the standard). A warp does one macroblock. The grid reaches one beyond the picture.
struct Interpolate {
  static constexpr const char* kKernel = "TranscodedH264Interpolate";
  // The filter looks two samples back and three ahead.
  static constexpr int kWindow = 16 + 5;
  using Job = CodingJob;

  struct Scratch {
    uint8_t whole[kWindow][kWindow + 3];
    // Filtered across, and not yet rounded.
    int16_t across[kWindow][16];
  };

  TRANSCODED_PIXEL static Grid WarpsFor(Grid grid) { return {grid.columns + 2, grid.rows + 2}; }

  TRANSCODED_PIXEL static void Run(const Job& job, int column, int row, Scratch& scratch) {
    const WorkingPicture& picture = job.working;
    const int x = column - 1;
    const int y = row - 1;
    ForEach(kWindow * kWindow, [&](int i) {
      scratch.whole[i / kWindow][i % kWindow] =
          SampleAt(picture, 0, 16 * x + i % kWindow - 2, 16 * y + i / kWindow - 2);
    });
    ForEach(kWindow * 16, [&](int i) {
      scratch.across[i >> 4][i & 15] =
          static_cast<int16_t>(SixTaps([&](int k) { return scratch.whole[i >> 4][(i & 15) + k]; }));
    });
    const PaddedPlanes luma = job.result.luma();
    ForEach(256, [&](int i) {
      const int left = i & 15;
      const int top = i >> 4;
      const int phases[kPhases] = {
          scratch.whole[top + 2][left + 2], (scratch.across[top + 2][left] + 16) >> 5,
          (SixTaps([&](int k) { return scratch.whole[top + k][left + 2]; }) + 16) >> 5,
          (SixTaps([&](int k) { return scratch.across[top + k][left]; }) + 512) >> 10};
      TRANSCODED_UNROLL
      for (int phase = 0; phase < kPhases; ++phase) {
        luma.data[luma.OffsetOf(phase, 16 * x + left, 16 * y + top)] =
            static_cast<uint8_t>(ClipSample(phases[phase]));
      }
    });
    CopyChroma(job, x, y);
    if (picture.grid.Contains(x, y)) MarkStillQuadrants(job, picture.grid.IndexOf(x, y));
  }

 private:
  TRANSCODED_PIXEL static uint8_t SampleAt(const WorkingPicture& picture, int plane, int x, int y) {
    const int side = SideOf(plane);
    const int shift = plane == 0 ? 4 : 3;
    x = Clamp(x, 0, picture.grid.columns * side - 1);
    y = Clamp(y, 0, picture.grid.rows * side - 1);
    return picture.samples()[picture.grid.IndexOf(x >> shift, y >> shift)].At(plane, x & (side - 1),
                                                                              y & (side - 1));
  }

  template <class Sample>
  TRANSCODED_PIXEL static int SixTaps(Sample at) {
    return at(0) + at(5) - 5 * (at(1) + at(4)) + 20 * (at(2) + at(3));
  }

  // The warps outside the picture do all of the padding on their side, which is two blocks wide.
  TRANSCODED_PIXEL static void CopyChroma(const Job& job, int x, int y) {
    const Grid grid = job.working.grid;
    const PaddedPlanes chroma = job.result.chroma();
    const int width_bits = x < 0 || x == grid.columns ? 4 : 3;
    const int height = y < 0 || y == grid.rows ? kPadding : 8;
    ForEach(2 * height << width_bits, [&](int i) {
      const int left = (x < 0 ? -kPadding : 8 * x) + (i & ((1 << width_bits) - 1));
      const int plane = i >> width_bits & 1;
      const int top = (y < 0 ? -kPadding : 8 * y) + (i >> (width_bits + 1));
      chroma.data[chroma.OffsetOf(plane, left, top)] = SampleAt(job.working, 1 + plane, left, top);
    });
  }

  TRANSCODED_PIXEL static void MarkStillQuadrants(const Job& job, int macroblock) {
    const int still = Mask(4, [&](int quadrant) {
      const Motion& motion = job.working.states()[macroblock].motion[quadrant];
      const Vector vector = motion.vector[motion.Uses(0) ? 0 : 1];
      return motion.lists != 0 && Abs(vector.x) <= 1 && Abs(vector.y) <= 1;
    });
    Once([&] { job.result.still_quadrants()[macroblock] = static_cast<uint8_t>(still); });
  }
};

}  // namespace transcoded::h264

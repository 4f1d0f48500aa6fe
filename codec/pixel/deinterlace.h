#pragma once

#include "codec/pixel/plane.h"

namespace transcoded::pixel {

// Makes a whole picture from one field. A missing sample is interpolated from its own field,
// sharpened with the vertical detail of the fields around it, and then held as close to their
// average as the local motion allows: still parts keep full resolution, moving parts do not comb.
struct Deinterlace {
  static constexpr const char* kKernel = "TranscodedDeinterlace";
  static constexpr int kLayers = kPlaneCount;

  // Three frames in a row. At either end of a stream, the one neighbour stands for both.
  Planes previous;
  Planes current;
  Planes next;
  Planes target;
  // The rows of `current` to keep: 0 for the top field.
  int kept_parity;
  // That field is the frame's later one.
  int second_field;
  // Zero when the frame has no neighbour, so that motion is unknown.
  int has_neighbours;

  TRANSCODED_PIXEL void operator()(int x, int y, int layer) const {
    const Plane& to = target.plane[layer];
    if (!Contains(to, x, y)) return;
    const bool kept = (y & 1) == kept_parity || to.height < 4;
    Store(to, x, y, kept ? Load(current.plane[layer], x, y) : Interpolate(x, y, layer));
  }

  // Reads row y + offset, or the nearest row of the same field.
  static TRANSCODED_PIXEL int Row(const Plane& plane, int x, int y, int offset) {
    int row = y + offset;
    if (row < 0) row &= 1;
    if (row >= plane.height) row = plane.height - 1 - ((row - plane.height + 1) & 1);
    return Load(plane, x, row);
  }

  static TRANSCODED_PIXEL int Distance(int a, int b) { return a > b ? a - b : b - a; }

  TRANSCODED_PIXEL int Interpolate(int x, int y, int layer) const {
    const Plane& now = current.plane[layer];
    const int above = Row(now, x, y, -1);
    const int below = Row(now, x, y, 1);
    if (has_neighbours == 0) return Cubic(now, x, y, above + below);

    // The fields just before and after, which do have this row.
    const Plane& before = second_field != 0 ? now : previous.plane[layer];
    const Plane& after = second_field != 0 ? next.plane[layer] : now;
    const int early = Load(before, x, y);
    const int late = Load(after, x, y);
    const int woven = (early + late) / 2;
    const int flicker = Distance(early, late);
    int motion = Max(flicker, Max(Change(previous.plane[layer], x, y, above, below),
                                  Change(next.plane[layer], x, y, above, below))) /
                 2;
    if (motion == 0) return woven;

    // Where weaving would zigzag from row to row, allow enough to flatten it.
    const int woven_above = (Row(before, x, y, -2) + Row(after, x, y, -2)) / 2;
    const int woven_below = (Row(before, x, y, 2) + Row(after, x, y, 2)) / 2;
    const int peak = Min(woven - Max(above, below), Max(woven_above - above, woven_below - below));
    const int dip = Min(Min(above, below) - woven, Max(above - woven_above, below - woven_below));
    motion = Max(motion, Max(peak, dip));

    int estimate = Cubic(now, x, y, above + below);
    if (Distance(above, below) > flicker) {
      const int outer =
          Row(before, x, y, -4) + Row(after, x, y, -4) + Row(before, x, y, 4) + Row(after, x, y, 4);
      // A high-pass filter down the neighbouring fields: its weights sum to zero.
      estimate += (22 * woven - 15 * (woven_above + woven_below) + 2 * outer) / 64;
    }
    return Clamp(estimate, woven - motion, woven + motion);
  }

  static TRANSCODED_PIXEL int Cubic(const Plane& plane, int x, int y, int inner_sum) {
    return (19 * inner_sum - 3 * (Row(plane, x, y, -3) + Row(plane, x, y, 3))) / 32;
  }

  // How much the rows around y differ in another frame.
  static TRANSCODED_PIXEL int Change(const Plane& other, int x, int y, int above, int below) {
    return Distance(Row(other, x, y, -1), above) + Distance(Row(other, x, y, 1), below);
  }
};

}  // namespace transcoded::pixel

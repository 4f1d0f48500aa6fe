#pragma once

#include "codec/h264/kernels/pictures.h"

namespace transcoded::h264 {

// A warp's walk along one row of macroblocks, two columns behind the warp of the row above. Rows go
// to warps in the order that they start, so the one that is waited for is always running.
class Wavefront {
 public:
  TRANSCODED_PIXEL Wavefront(const WorkingPicture& picture, int pass)
      : picture_(picture), pass_(pass) {}

  // False when none is left, or this warp has given up.
  TRANSCODED_PIXEL bool TakeRow() {
    if (given_up_) return false;
    row_ = Reserve(picture_.coded().summary().started_rows[pass_], 1);
    finished_above_ = 0;
    return row_ < picture_.grid.rows;
  }

  TRANSCODED_PIXEL int row() const { return row_; }

  // Waits for the macroblocks above and to the right of column `x`. False if they have not come
  // after many seconds. The row is then never counted as finished, which the host sees.
  TRANSCODED_PIXEL bool WaitForAbove(int x) {
    constexpr int kMostPolls = 1 << 24;
    const int needed = Min(x + 2, picture_.grid.columns);
    if (row_ == 0 || finished_above_ >= needed) return true;
    const int& flag = picture_.rows()[row_ - 1].finished_columns[pass_];
    finished_above_ = Sum(1, [&](int) {
      // An acquiring load empties the multiprocessor's cache, so it is not the one to repeat.
      TRANSCODED_KEEP_LOOP
      for (int polls = 0; polls < kMostPolls && LoadRelaxed(flag) < needed; ++polls) Pause();
      return LoadAcquire(flag);
    });
    given_up_ = finished_above_ < needed;
    return !given_up_;
  }

  // All that the warp has written up to column `x` becomes visible to the row below.
  TRANSCODED_PIXEL void Finish(int x) const {
    Once([&] {
      StoreRelease(picture_.rows()[row_].finished_columns[pass_], x + 1);
      if (x + 1 == picture_.grid.columns)
        AtomicAdd(picture_.coded().summary().finished_rows[pass_], 1);
    });
  }

 private:
  const WorkingPicture& picture_;
  int pass_;
  int row_ = 0;
  bool given_up_ = false;
  int finished_above_ = 0;
};

}  // namespace transcoded::h264

#pragma once

#include "codec/score/kernels/tile.h"

namespace transcoded::score {

// The kernel is taken by value: the compiler then knows that no store changes it.
template <class Kernel>
TRANSCODED_TILE void RunEachTile(const Kernel kernel, Grid grid) {
  alignas(64) typename Kernel::Scratch scratch;
  for (int row = 0; row < grid.rows; ++row) {
    for (int column = 0; column < grid.columns; ++column) kernel.Run(column, row, scratch);
  }
}

#ifdef __x86_64__
template <class Kernel>
[[gnu::target("avx2,fma")]] void RunEachTileWithAvx2(const Kernel& kernel, Grid grid) {
  RunEachTile(kernel, grid);
}
#endif

// Runs a kernel on this thread.
template <class Kernel>
void RunOnHost(const Kernel& kernel, Grid grid) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return RunEachTileWithAvx2(kernel, grid);
#endif
  RunEachTile(kernel, grid);
}

}  // namespace transcoded::score

// The CUDA entry points of the scoring kernels.

#ifndef __NVCC__
#include <__clang_cuda_builtin_vars.h>
#endif

#include "codec/score/kernels/list.h"

namespace transcoded::score {

#define TRANSCODED_KERNEL(Kernel)                                                                  \
  extern "C" __attribute__((global, launch_bounds(kThreadsPerTile))) void TranscodedScore##Kernel( \
      const Kernel kernel) {                                                                       \
    static __attribute__((shared)) Kernel::Scratch scratch;                                        \
    kernel.Run(static_cast<int>(blockIdx.x), static_cast<int>(blockIdx.y), scratch);               \
  }

TRANSCODED_FOR_EACH_SCORE_KERNEL(TRANSCODED_KERNEL)

}  // namespace transcoded::score

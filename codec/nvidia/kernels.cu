// The CUDA entry points. Each thread applies an operation of codec/pixel to one sample.

#ifndef __NVCC__
#include <__clang_cuda_builtin_vars.h>
#endif

#include "codec/pixel/kernels.h"

// A branch for each layer keeps every index into the parameters constant. With a variable index
// the compiler would copy them all to local memory first.
template <class Operation>
TRANSCODED_PIXEL void RunThread(const Operation& operation) {
  const int x = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  const int y = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y);
#pragma unroll
  for (int layer = 0; layer < Operation::kLayers; ++layer) {
    if (static_cast<int>(blockIdx.z) == layer) operation(x, y, layer);
  }
}

#define TRANSCODED_KERNEL(Operation)                             \
  extern "C" __attribute__((global)) void Transcoded##Operation( \
      const transcoded::pixel::Operation operation) {            \
    RunThread(operation);                                        \
  }

TRANSCODED_FOR_EACH_KERNEL(TRANSCODED_KERNEL)

#pragma once

// What kernels need of the GPU's own instructions, and the same for the host.

#include "codec/pixel/plane.h"

#if defined(__CUDACC__) || defined(__CUDA__)
#define TRANSCODED_ON_GPU 1
#define TRANSCODED_TABLE static __attribute__((device)) constexpr
#define TRANSCODED_UNROLL _Pragma("unroll")
#define TRANSCODED_KEEP_LOOP _Pragma("unroll 1")
#else
#define TRANSCODED_TABLE inline constexpr
#define TRANSCODED_UNROLL _Pragma("GCC unroll 16")
#define TRANSCODED_KEEP_LOOP
#endif

namespace transcoded::pixel {

#ifdef TRANSCODED_ON_GPU

// Returns the value before.
TRANSCODED_PIXEL uint32_t AtomicAdd(uint32_t& counter, uint32_t amount) {
  uint32_t before;
  asm volatile("atom.add.u32 %0, [%1], %2;" : "=r"(before) : "l"(&counter), "r"(amount) : "memory");
  return before;
}

TRANSCODED_PIXEL int BitLength(uint32_t value) {
  int zeros;
  asm("clz.b32 %0, %1;" : "=r"(zeros) : "r"(value));
  return 32 - zeros;
}

#else

// The host runs a kernel's threads one after another.
inline uint32_t AtomicAdd(uint32_t& counter, uint32_t amount) {
  counter += amount;
  return counter - amount;
}

inline int BitLength(uint32_t value) { return value == 0 ? 0 : 32 - __builtin_clz(value); }

#endif

TRANSCODED_PIXEL int Abs(int value) { return value < 0 ? -value : value; }

}  // namespace transcoded::pixel

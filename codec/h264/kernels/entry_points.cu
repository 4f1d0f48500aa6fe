// The CUDA entry points of the H.264 encoder.

#ifndef __NVCC__
#include <__clang_cuda_builtin_vars.h>
#endif

#include "codec/h264/kernels/list.h"

namespace transcoded::h264 {

// The job goes to shared memory, where its arrays can be indexed by a variable. Among the
// parameters, that would make each lane copy all of them to local memory.
template <class Kernel>
TRANSCODED_PIXEL void RunWarp(const Batch<typename Kernel::Job>& batch) {
  static __attribute__((shared)) typename Kernel::Job job;
  static __attribute__((shared)) typename Kernel::Scratch scratch;
  Once([&] {
    TRANSCODED_UNROLL
    for (int i = 0; i < kBatch; ++i) {
      if (static_cast<int>(blockIdx.z) == i) job = batch.job[i];
    }
  });
  Kernel::Run(job, static_cast<int>(blockIdx.x), static_cast<int>(blockIdx.y), scratch);
}

// Asking for 16 warps to a multiprocessor leaves each lane 128 registers.
#define TRANSCODED_KERNEL(Kernel)                                                            \
  extern "C" __attribute__((global, launch_bounds(kLanes, 16))) void TranscodedH264##Kernel( \
      const Batch<Kernel::Job> batch) {                                                      \
    RunWarp<Kernel>(batch);                                                                  \
  }

TRANSCODED_FOR_EACH_H264_KERNEL(TRANSCODED_KERNEL)

}  // namespace transcoded::h264

#pragma once

#include <algorithm>
#include <span>

#include "codec/h264/kernels/jobs.h"
#include "codec/nvidia/gpu_queue.h"

namespace transcoded::h264 {

// The encoder's kernels, as a module that a context loads when it first needs one.
const void* KernelImage();

// Queues a kernel for jobs that do not depend on each other, in as few launches as hold them.
template <class Kernel>
absl::Status Launch(nvidia::GpuQueue& gpu_queue, Grid grid,
                    std::span<const typename Kernel::Job> jobs) {
  ASSIGN_OR_RETURN(CUfunction kernel, gpu_queue.gpu().WithRoom([&] {
    return gpu_queue.context().KernelOf(KernelImage(), Kernel::kKernel);
  }));
  const Grid warps = Kernel::WarpsFor(grid);
  for (size_t first = 0; first < jobs.size(); first += kBatch) {
    Batch<typename Kernel::Job> batch{};
    const int count = std::min<int>(jobs.size() - first, kBatch);
    std::copy_n(jobs.begin() + first, count, batch.job);
    RETURN_IF_ERROR(gpu_queue.LaunchWarps(kernel, &batch, warps.columns, warps.rows, count));
  }
  return absl::OkStatus();
}

}  // namespace transcoded::h264

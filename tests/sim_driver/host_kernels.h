#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace transcoded::sim {

struct Dim3 {
  unsigned x = 1;
  unsigned y = 1;
  unsigned z = 1;
};

enum class Access { kRead, kWrite };

// A kernel's only way to device memory.
class KernelMemory {
 public:
  virtual ~KernelMemory() = default;

  // The host's view of `bytes` bytes at a device address. Null, with a violation logged, unless
  // they lie inside one live allocation of the launching context.
  virtual uint8_t* Resolve(uint64_t address, size_t bytes, Access access) = 0;
};

// A CUDA kernel run on the host. Each takes one structure, by value.
struct HostKernel {
  std::string_view name;
  size_t parameter_bytes;
  void (*run)(const void* parameters, Dim3 grid, Dim3 block, KernelMemory& memory);
};

// The product's kernels, compiled for the host from their own source.
std::span<const HostKernel> ProductKernels();
std::span<const HostKernel> H264Kernels();
std::span<const HostKernel> ScoreKernels();

}  // namespace transcoded::sim

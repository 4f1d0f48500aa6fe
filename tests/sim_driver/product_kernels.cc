// Runs the product's per-pixel source on the host, after checking and translating every device
// address in a kernel's parameters.

#include <algorithm>
#include <cstring>

#include "codec/pixel/kernels.h"
#include "tests/sim_driver/host_kernels.h"

namespace transcoded::sim {
namespace {

class Translator {
 public:
  explicit Translator(KernelMemory& memory) : memory_(memory) {}

  bool ok() const { return ok_; }

  void Translate(uint64_t& address, size_t bytes, Access access = Access::kRead) {
    address = reinterpret_cast<uint64_t>(memory_.Resolve(address, bytes, access));
    ok_ = ok_ && address != 0;
  }

  void Translate(pixel::Planes& planes, Access access = Access::kRead) {
    for (pixel::Plane& plane : planes.plane) {
      const int64_t across = int64_t{plane.width - 1} * plane.x_step;
      const int64_t down = int64_t{plane.height - 1} * plane.y_step;
      const int64_t before = -std::min<int64_t>(across, 0) - std::min<int64_t>(down, 0);
      plane.address -= before;
      Translate(plane.address, std::abs(across) + std::abs(down) + (IsWide(plane) ? 2 : 1), access);
      plane.address += before;
    }
  }

  void Translate(pixel::Fill& fill) { Translate(fill.target, Access::kWrite); }

  void Translate(pixel::Blend& blend) {
    Translate(blend.transparency);
    Translate(blend.tint);
    Translate(blend.target, Access::kWrite);
  }

  void Translate(pixel::Dim& dim) {
    Translate(dim.source);
    Translate(dim.target, Access::kWrite);
  }

  void Translate(pixel::Resample& resample) {
    Translate(resample.source);
    Translate(resample.target, Access::kWrite);
    for (pixel::FilterView* filter : {&resample.luma, &resample.chroma}) {
      Translate(filter->first, sizeof(int32_t) * filter->count);
      Translate(filter->weights, sizeof(float) * filter->count * filter->taps);
    }
  }

  void Translate(pixel::Deinterlace& deinterlace) {
    Translate(deinterlace.previous);
    Translate(deinterlace.current);
    Translate(deinterlace.next);
    Translate(deinterlace.target, Access::kWrite);
  }

  void Translate(pixel::JpegBlocks& blocks) {
    Translate(blocks.source);
    Translate(blocks.target.address, blocks.target.BytesWith(blocks.target.most_tokens()),
              Access::kWrite);
  }

  void Translate(pixel::ColorMap& map) {
    Translate(map.source);
    Translate(map.target, Access::kWrite);
    if (map.curves != 0) Translate(map.curves, sizeof(pixel::ToneCurves));
  }

 private:
  KernelMemory& memory_;
  bool ok_ = true;
};

// Taken by value: the compiler then knows that no store to a picture changes the operation.
template <class Operation>
[[gnu::flatten]] void RunThreads(const Operation operation, Dim3 threads) {
  for (int z = 0; z < std::min(static_cast<int>(threads.z), Operation::kLayers); ++z) {
    for (int y = 0; y < static_cast<int>(threads.y); ++y) {
      for (int x = 0; x < static_cast<int>(threads.x); ++x) operation(x, y, z);
    }
  }
}

template <class Operation>
void Run(const void* parameters, Dim3 grid, Dim3 block, KernelMemory& memory) {
  Operation operation{};
  std::memcpy(&operation, parameters, sizeof operation);
  Translator translator(memory);
  translator.Translate(operation);
  if (translator.ok()) RunThreads(operation, {grid.x * block.x, grid.y * block.y, grid.z});
}

template <class Operation>
constexpr HostKernel KernelOf() {
  return {Operation::kKernel, sizeof(Operation), Run<Operation>};
}

}  // namespace

std::span<const HostKernel> ProductKernels() {
#define TRANSCODED_ENTRY(Kernel) KernelOf<pixel::Kernel>(),
  static constexpr HostKernel kKernels[] = {TRANSCODED_FOR_EACH_KERNEL(TRANSCODED_ENTRY)};
  return kKernels;
}

}  // namespace transcoded::sim

// Runs the scoring kernels on the host, one tile after another, after checking and translating
// every device address in them.

#include <cstring>

#include "codec/score/host_tiles.h"
#include "codec/score/kernels/list.h"
#include "tests/sim_driver/host_kernels.h"

namespace transcoded::sim {
namespace {

class ScoreTranslator {
 public:
  explicit ScoreTranslator(KernelMemory& memory) : memory_(memory) {}

  bool ok() const { return ok_; }

  void Translate(score::Similarity& kernel) {
    Translate(kernel.reference);
    Translate(kernel.distorted);
    TranslateTotals(kernel);
  }

  void Translate(score::Expand& kernel) {
    for (pixel::Plane& plane : kernel.source) Translate(plane);
    for (score::FloatPlane& plane : kernel.target) Translate(plane, Access::kWrite);
  }

  // The others read two pictures, and most make the next two.
  template <class Kernel>
  void Translate(Kernel& kernel) {
    for (score::FloatPlane& plane : kernel.pictures.of) Translate(plane, Access::kRead);
    if constexpr (requires { kernel.next; }) {
      for (score::FloatPlane& plane : kernel.next.of) Translate(plane, Access::kWrite);
    }
    TranslateTotals(kernel);
  }

 private:
  template <class Kernel>
  void TranslateTotals(Kernel& kernel) {
    kernel.totals =
        reinterpret_cast<double*>(Resolve(reinterpret_cast<uint64_t>(kernel.totals),
                                          sizeof(double) * Kernel::kTotals, Access::kWrite));
  }

  void Translate(pixel::Plane& plane) {
    const size_t bytes = pixel::AddressOf(plane, plane.width - 1, plane.height - 1) -
                         plane.address + (pixel::IsWide(plane) ? 2 : 1);
    plane.address = reinterpret_cast<uint64_t>(Resolve(plane.address, bytes, Access::kRead));
  }

  void Translate(score::FloatPlane& plane, Access access) {
    if (plane.width == 0) return;
    plane.samples =
        reinterpret_cast<float*>(Resolve(reinterpret_cast<uint64_t>(plane.samples),
                                         sizeof(float) * plane.width * plane.height, access));
  }

  uint8_t* Resolve(uint64_t address, size_t bytes, Access access) {
    uint8_t* const host = memory_.Resolve(address, bytes, access);
    ok_ = ok_ && host != nullptr;
    return host;
  }

  KernelMemory& memory_;
  bool ok_ = true;
};

template <class Kernel>
void RunTiles(const void* parameters, Dim3 grid, Dim3 /*block*/, KernelMemory& memory) {
  Kernel kernel{};
  std::memcpy(&kernel, parameters, sizeof kernel);
  ScoreTranslator translator(memory);
  translator.Translate(kernel);
  if (translator.ok())
    score::RunOnHost(kernel, {static_cast<int>(grid.x), static_cast<int>(grid.y)});
}

}  // namespace

std::span<const HostKernel> ScoreKernels() {
#define TRANSCODED_SCORE_ENTRY(Kernel) \
  {score::Kernel::kKernel, sizeof(score::Kernel), RunTiles<score::Kernel>},
  static constexpr HostKernel kKernels[] = {
      TRANSCODED_FOR_EACH_SCORE_KERNEL(TRANSCODED_SCORE_ENTRY)};
  return kKernels;
}

}  // namespace transcoded::sim

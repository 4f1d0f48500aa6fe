#include "codec/software/host_kernels.h"

#include <algorithm>

namespace transcoded::software {
namespace {

// Taken by value: the compiler then knows that no store to a picture changes the operation.
template <class Operation>
[[gnu::flatten]] void RunOver(const Operation operation, const pixel::Plane& extent, int layer) {
  for (int y = 0; y < extent.height; ++y) {
    for (int x = 0; x < extent.width; ++x) operation(x, y, layer);
  }
}

template <class Sample>
void CopyPlane(const pixel::Plane from, const pixel::Plane to) {
  // In strips, so that a transposed view stays in the cache.
  constexpr int kStrip = 64;
  for (int left = 0; left < to.width; left += kStrip) {
    for (int y = 0; y < to.height; ++y) {
      for (int x = left; x < std::min(left + kStrip, to.width); ++x) {
        *reinterpret_cast<Sample*>(pixel::AddressOf(to, x, y)) =
            *reinterpret_cast<const Sample*>(pixel::AddressOf(from, x, y));
      }
    }
  }
}

}  // namespace

void RunOnHost(std::string_view kernel, const void* parameters, const pixel::Plane& extent,
               int layer) {
#define TRANSCODED_RUN(Kernel)                                              \
  if (kernel == pixel::Kernel::kKernel) {                                   \
    RunOver(*static_cast<const pixel::Kernel*>(parameters), extent, layer); \
  }
  TRANSCODED_FOR_EACH_KERNEL(TRANSCODED_RUN)
#undef TRANSCODED_RUN
}

void CopyOnHost(const pixel::Planes& source, const pixel::Planes& target) {
  for (int i = 0; i < pixel::kPlaneCount; ++i) {
    const auto copy = pixel::IsWide(target.plane[i]) ? CopyPlane<uint16_t> : CopyPlane<uint8_t>;
    copy(source.plane[i], target.plane[i]);
  }
}

}  // namespace transcoded::software

#include "codec/software/host_kernels.h"

#include <algorithm>

namespace transcoded {
namespace {

// Taken by value: the compiler then knows that no store to a picture changes the operation.
template <class Operation>
[[gnu::flatten]] void RunOver(const Operation operation, const pixel::Plane& extent, int layer) {
  for (int y = 0; y < extent.height; ++y) {
    for (int x = 0; x < extent.width; ++x) operation(x, y, layer);
  }
}

template <class Operation>
void RunOverPlanes(const Operation& operation) {
  for (int layer = 0; layer < Operation::kLayers; ++layer) {
    RunOver(operation, operation.target.plane[layer], layer);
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

void RunOnHost(const pixel::Fill& fill) { RunOverPlanes(fill); }

void RunOnHost(const pixel::Deinterlace& deinterlace) { RunOverPlanes(deinterlace); }

void RunOnHost(const pixel::ColorMap& map) { RunOver(map, map.target.plane[1], 0); }

void CopyOnHost(const pixel::Planes& source, const pixel::Planes& target) {
  for (int i = 0; i < pixel::kPlaneCount; ++i) {
    const auto copy = pixel::IsWide(target.plane[i]) ? CopyPlane<uint16_t> : CopyPlane<uint8_t>;
    copy(source.plane[i], target.plane[i]);
  }
}

}  // namespace transcoded

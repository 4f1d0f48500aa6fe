#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "codec/pixel/plane.h"
#include "codec/plan/geometry.h"

extern "C" {
#include <libavutil/pixfmt.h>
}

namespace transcoded::stage {

// Where a YCbCr picture's samples are, in host or in device memory. Owns nothing.
struct Picture {
  AVPixelFormat format = AV_PIX_FMT_NONE;
  plan::Size size;
  std::array<uint64_t, 3> address{};
  std::array<int, 3> pitch{};

  // The planes one after another from `base`, as NVENC wants them and one copy can move them.
  static Picture Packed(AVPixelFormat format, plan::Size size, uint64_t base);
  static size_t PackedBytes(AVPixelFormat format, plan::Size size);
  // Whether the per-pixel code can address pictures of this format.
  static bool IsAddressable(AVPixelFormat format);

  int PlaneCount() const;
  int RowBytes(int plane) const;
  int Rows(int plane) const;
  int BitDepth() const;
  // Luma samples for each chroma sample, across and down.
  plan::Size Subsampling() const;

  Picture Cropped(plan::Rect rect) const;
  // Every other row, from the first or from the second.
  Picture Field(bool bottom) const;
  pixel::Planes Components() const;

  // For a picture in host memory: the arrays that libav takes.
  std::array<uint8_t*, 4> Pointers() const;
  std::array<int, 4> Pitches() const { return {pitch[0], pitch[1], pitch[2], 0}; }
};

}  // namespace transcoded::stage

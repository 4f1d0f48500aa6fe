#pragma once

// This header and those that include it hold per-pixel source for both the GPU and the host. They
// use nothing from the CUDA toolkit or the standard library, so that any compiler takes them.

#include <cstdint>

#if defined(__CUDACC__) || defined(__CUDA__)
#define TRANSCODED_PIXEL __attribute__((device, always_inline)) inline
#else
#define TRANSCODED_PIXEL inline
#endif

namespace transcoded::pixel {

// A view of one component of a picture. Steps are in bytes and may be negative or swapped, so a
// view also crops, mirrors and turns.
struct Plane {
  uint64_t address;
  int x_step;
  int y_step;
  int width;
  int height;
  // A sample has `depth` bits, `shift` bits above the bottom of its one or two bytes.
  int depth;
  int shift;
};

inline constexpr int kPlaneCount = 3;

// Y, Cb and Cr.
struct Planes {
  Plane plane[kPlaneCount];
};

// Whatever their depth, samples are handled on a 16-bit scale: 8-bit 235 is 235 * 256.
inline constexpr float kBlackLuma = 16 * 256;
inline constexpr float kNeutralChroma = 128 * 256;

template <class T>
TRANSCODED_PIXEL T Min(T a, T b) {
  return a < b ? a : b;
}

template <class T>
TRANSCODED_PIXEL T Max(T a, T b) {
  return a > b ? a : b;
}

template <class T>
TRANSCODED_PIXEL T Clamp(T value, T low, T high) {
  return Min(Max(value, low), high);
}

TRANSCODED_PIXEL bool IsWide(const Plane& plane) { return plane.depth > 8; }

TRANSCODED_PIXEL bool Contains(const Plane& plane, int x, int y) {
  return x < plane.width && y < plane.height;
}

TRANSCODED_PIXEL uint64_t AddressOf(const Plane& plane, int x, int y) {
  return plane.address + static_cast<int64_t>(y) * plane.y_step +
         static_cast<int64_t>(x) * plane.x_step;
}

// What a stored value is multiplied by to reach the 16-bit scale.
TRANSCODED_PIXEL int ScaleOf(const Plane& plane) { return 1 << (16 - plane.depth - plane.shift); }

TRANSCODED_PIXEL int Load(const Plane& plane, int x, int y) {
  const uint64_t address = AddressOf(plane, x, y);
  const int stored = IsWide(plane) ? *reinterpret_cast<const uint16_t*>(address)
                                   : *reinterpret_cast<const uint8_t*>(address);
  return stored * ScaleOf(plane);
}

// Rounds to the plane's depth, and clips.
TRANSCODED_PIXEL void Store(const Plane& plane, int x, int y, float value) {
  const int dropped_bits = 16 - plane.depth;
  const float half = 0.5F * static_cast<float>(1 << dropped_bits);
  const int sample = static_cast<int>(Clamp(value + half, 0.0F, 65535.0F)) >> dropped_bits;
  const uint64_t address = AddressOf(plane, x, y);
  if (IsWide(plane)) {
    *reinterpret_cast<uint16_t*>(address) = static_cast<uint16_t>(sample << plane.shift);
  } else {
    *reinterpret_cast<uint8_t*>(address) = static_cast<uint8_t>(sample);
  }
}

}  // namespace transcoded::pixel

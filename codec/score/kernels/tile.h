#pragma once

// The scoring kernels are written for one tile of a picture, and compiled both for the GPU, where a
// block of threads shares the tile, and for the host, where the compiler vectorises each row.
//
// The calls of one ForEach or AddUp may run in any order or at once, so none may read what another
// writes. They pass results on through their kernel's `Scratch`, which is shared memory.

#include <cstdint>

#include "codec/pixel/intrinsics.h"

// The host compiles a kernel for several instruction sets, which only works if all of it is
// inlined.
#ifdef TRANSCODED_ON_GPU
#define TRANSCODED_TILE TRANSCODED_PIXEL
#define TRANSCODED_BODY
#else
#define TRANSCODED_TILE [[gnu::always_inline]] inline
#define TRANSCODED_BODY __attribute__((always_inline))
#endif

namespace transcoded::score {

using pixel::Clamp;
using pixel::Max;
using pixel::Min;

inline constexpr int kWarpsPerTile = 8;
inline constexpr int kThreadsPerTile = 32 * kWarpsPerTile;

// Luma on the scale of 8 bits, less 128, which leaves floats more precision for squares.
struct FloatPlane {
  float* samples;
  int width;
  int height;

  TRANSCODED_TILE float& At(int x, int y) const { return samples[int64_t{y} * width + x]; }
};

// The reference's, and then the distorted picture's.
struct PlanePair {
  FloatPlane of[2];
};

// So many tiles cover a kernel's work.
struct Grid {
  int columns;
  int rows;
};

inline Grid GridOver(int width, int height, int tile_width, int tile_height) {
  return {(width + tile_width - 1) / tile_width, (height + tile_height - 1) / tile_height};
}

template <int Count>
struct Terms {
  float of[Count];
};

#ifdef TRANSCODED_ON_GPU

TRANSCODED_TILE int Thread() {
  int thread;
  asm("mov.u32 %0, %%tid.x;" : "=r"(thread));
  return thread;
}

TRANSCODED_TILE void JoinThreads() { asm volatile("bar.sync 0;" ::: "memory"); }

template <int Width, int Height, class Call>
TRANSCODED_TILE void ForEach(Call call, int width = Width, int height = Height) {
  TRANSCODED_KEEP_LOOP
  for (int i = Thread(); i < Width * Height; i += kThreadsPerTile) {
    if (i % Width < width && i / Width < height) call(i % Width, i / Width);
  }
  JoinThreads();
}

template <int Width, int Height, int Count, class Call>
TRANSCODED_TILE void AddUp(double* totals, Call call) {
  static __attribute__((shared)) float of_warp[Count][kWarpsPerTile];
  Terms<Count> sums{};
  ForEach<Width, Height>([&](int x, int y) {
    const Terms<Count> terms = call(x, y);
    TRANSCODED_UNROLL
    for (int i = 0; i < Count; ++i) sums.of[i] += terms.of[i];
  });
  TRANSCODED_UNROLL
  for (int i = 0; i < Count; ++i) {
    TRANSCODED_UNROLL
    for (int distance = 1; distance < 32; distance *= 2) {
      float other = sums.of[i];
      asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+f"(other) : "r"(distance));
      sums.of[i] += other;
    }
    if (Thread() % 32 == 0) of_warp[i][Thread() / 32] = sums.of[i];
  }
  JoinThreads();
  if (Thread() < Count) {
    float sum = 0;
    for (int warp = 0; warp < kWarpsPerTile; ++warp) sum += of_warp[Thread()][warp];
    asm volatile("red.add.f64 [%0], %1;" ::"l"(totals + Thread()), "d"(double{sum}) : "memory");
  }
  JoinThreads();
}

TRANSCODED_TILE float Log2(float value) {
  asm("lg2.approx.f32 %0, %0;" : "+f"(value));
  return value;
}

#else

// Covers `width` by `height`, where that is less than the whole.
template <int Width, int Height, class Call>
TRANSCODED_TILE void ForEach(Call call, int width = Width, int height = Height) {
  for (int y = 0; y < Min(height, Height); ++y) {
    for (int x = 0; x < Min(width, Width); ++x) call(x, y);
  }
}

// Adds each of the calls' terms to its total.
template <int Width, int Height, int Count, class Call>
TRANSCODED_TILE void AddUp(double* totals, Call call) {
  float of_column[Count][Width] = {};
  ForEach<Width, Height>([&](int x, int y) TRANSCODED_BODY {
    const Terms<Count> terms = call(x, y);
    TRANSCODED_UNROLL
    for (int i = 0; i < Count; ++i) of_column[i][x] += terms.of[i];
  });
  for (int i = 0; i < Count; ++i) {
    float sum = 0;
    for (int x = 0; x < Width; ++x) sum += of_column[i][x];
    totals[i] += sum;
  }
}

// Of a positive number, to six places. The library's would keep a loop from being vectorised.
TRANSCODED_TILE float Log2(float value) {
  constexpr int32_t kRootOfHalf = 0x3F3504F3;
  const auto bits = __builtin_bit_cast(int32_t, value);
  const int32_t exponent = (bits - kRootOfHalf) >> 23;
  const auto mantissa = __builtin_bit_cast(float, bits - exponent * (1 << 23));
  // The series of 2 atanh(s) / ln 2.
  const float s = (mantissa - 1) / (mantissa + 1);
  return static_cast<float>(exponent) +
         s * (2.8853901F + s * s * (0.9617967F + s * s * (0.5770780F + s * s * 0.4121986F)));
}

#endif

TRANSCODED_TILE float Magnitude(float value) { return Max(value, -value); }

// To the nearest multiple of 1 / Steps, as the fixed-point features that the model was trained on
// have it. The value must be above -32768 / Steps.
template <int Steps>
TRANSCODED_TILE float RoundTo(float value) {
  constexpr int kLift = 32768;
  return static_cast<float>(static_cast<int>(value * Steps + (kLift + 0.5F)) - kLift) / Steps;
}

// Beyond its first sample a plane is mirrored about that sample. At the far end it is mirrored
// about the last sample, or else about the edge after it.
enum class FarEdge { kAboutSample, kAboutEdge };

template <FarEdge Edge>
TRANSCODED_TILE int Mirror(int position, int size) {
  const int last = size - 1;
  const int back = 2 * last + (Edge == FarEdge::kAboutEdge ? 1 : 0) - position;
  // Further out than any filter reaches, any sample will do.
  return Clamp(position < 0 ? -position : position > last ? back : position, 0, last);
}

template <FarEdge Edge, int Width, int Height>
TRANSCODED_TILE void LoadTile(const FloatPlane& plane, int left, int top,
                              float (&tile)[Height][Width]) {
  if (left >= 0 && left + Width <= plane.width && top >= 0 && top + Height <= plane.height) {
    ForEach<Width, Height>([&](int x, int y)
                               TRANSCODED_BODY { tile[y][x] = plane.At(left + x, top + y); });
    return;
  }
  ForEach<Width, Height>([&](int x, int y) TRANSCODED_BODY {
    tile[y][x] = plane.At(Mirror<Edge>(left + x, plane.width), Mirror<Edge>(top + y, plane.height));
  });
}

}  // namespace transcoded::score

#pragma once

// The encoder's kernels are written for one warp of 32 lanes, and compiled both for the GPU and for
// the host. They use only integers, so both give the same bytes.
//
// Outside ForEach, Sum and Least, every lane runs the same code on the same values, and writes only
// to its own variables. Inside, the calls may run in any order or at once, so none may read what
// another writes. Lanes share results through their kernel's `Scratch`, which is shared memory.

#include <cstdint>

#include "codec/pixel/intrinsics.h"

namespace transcoded::h264 {

using pixel::Abs;
using pixel::AtomicAdd;
using pixel::BitLength;
using pixel::Clamp;
using pixel::Max;
using pixel::Min;

inline constexpr int kLanes = 32;

#ifdef TRANSCODED_ON_GPU

TRANSCODED_PIXEL int Lane() {
  int lane;
  asm("mov.u32 %0, %%tid.x;" : "=r"(lane));
  return lane & (kLanes - 1);
}

TRANSCODED_PIXEL void JoinLanes() { asm volatile("bar.warp.sync -1;" ::: "memory"); }

template <class Call>
TRANSCODED_PIXEL void ForEach(int count, Call call) {
  JoinLanes();
  if (count <= kLanes) {
    if (Lane() < count) call(Lane());
  } else {
    TRANSCODED_KEEP_LOOP
    for (int i = Lane(); i < count; i += kLanes) call(i);
  }
  JoinLanes();
}

TRANSCODED_PIXEL int FromLaneAcross(int value, int distance) {
  asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+r"(value) : "r"(distance));
  return value;
}

template <class Call>
TRANSCODED_PIXEL int Sum(int count, Call call) {
  int sum = 0;
  ForEach(count, [&](int i) { sum += call(i); });
#if __CUDA_ARCH__ >= 800
  asm volatile("redux.sync.add.s32 %0, %0, -1;" : "+r"(sum));
#else
  for (int distance = 1; distance < kLanes; distance *= 2) sum += FromLaneAcross(sum, distance);
#endif
  return sum;
}

template <class Call>
TRANSCODED_PIXEL int Least(int count, Call call) {
  int least = INT32_MAX;
  ForEach(count, [&](int i) { least = Min<int>(least, call(i)); });
#if __CUDA_ARCH__ >= 800
  asm volatile("redux.sync.min.s32 %0, %0, -1;" : "+r"(least));
#else
  for (int distance = 1; distance < kLanes; distance *= 2) {
    least = Min(least, FromLaneAcross(least, distance));
  }
#endif
  return least;
}

TRANSCODED_PIXEL int LoadAcquire(const int& flag) {
  int value;
  asm volatile("ld.acquire.gpu.s32 %0, [%1];" : "=r"(value) : "l"(&flag) : "memory");
  return value;
}

TRANSCODED_PIXEL int LoadRelaxed(const int& flag) {
  int value;
  asm volatile("ld.relaxed.gpu.s32 %0, [%1];" : "=r"(value) : "l"(&flag) : "memory");
  return value;
}

TRANSCODED_PIXEL void StoreRelease(int& flag, int value) {
  asm volatile("st.release.gpu.s32 [%0], %1;" ::"l"(&flag), "r"(value) : "memory");
}

TRANSCODED_PIXEL void Pause() { asm volatile("nanosleep.u32 400;"); }

TRANSCODED_PIXEL int CountBits(uint32_t value) {
  int count;
  asm("popc.b32 %0, %1;" : "=r"(count) : "r"(value));
  return count;
}

TRANSCODED_PIXEL uint32_t LoadWord(const uint8_t* aligned) {
  uint32_t word;
  asm("ld.global.u32 %0, [%1];" : "=r"(word) : "l"(aligned));
  return word;
}

#else

template <class Call>
inline void ForEach(int count, Call call) {
  for (int i = 0; i < count; ++i) call(i);
}

template <class Call>
inline int Sum(int count, Call call) {
  int sum = 0;
  for (int i = 0; i < count; ++i) sum += call(i);
  return sum;
}

template <class Call>
inline int Least(int count, Call call) {
  int least = INT32_MAX;
  for (int i = 0; i < count; ++i) least = Min<int>(least, call(i));
  return least;
}

// The host runs one warp after another.
inline int LoadAcquire(const int& flag) { return flag; }
inline int LoadRelaxed(const int& flag) { return flag; }
inline void StoreRelease(int& flag, int value) { flag = value; }
inline void Pause() {}

inline int CountBits(uint32_t value) { return __builtin_popcount(value); }

// Only for memory that no kernel writes to while this one runs.
inline uint32_t LoadWord(const uint8_t* aligned) {
  uint32_t word = 0;
  __builtin_memcpy(&word, aligned, sizeof word);
  return word;
}

#endif

template <class Call>
TRANSCODED_PIXEL void Once(Call call) {
  ForEach(1, [&](int) { call(); });
}

// The warp's own range of a counter that other warps share. Returns where it begins.
TRANSCODED_PIXEL int Reserve(uint32_t& counter, int amount) {
  return Sum(1, [&](int) { return static_cast<int>(AtomicAdd(counter, amount)); });
}

// Bit i is set where `call(i)` is true, for fewer than 32 calls.
template <class Call>
TRANSCODED_PIXEL int Mask(int count, Call call) {
  return Sum(count, [&](int i) { return call(i) ? 1 << i : 0; });
}

// Makes every call, whatever the others give.
template <class Call>
TRANSCODED_PIXEL bool All(int count, Call call) {
  return Sum(count, [&](int i) { return call(i) ? 0 : 1; }) == 0;
}

struct Winner {
  int index;
  int cost;
};

// Costs are from zero to this.
inline constexpr int kForbidden = (1 << 26) - 1;

// Of at most 32 calls, the first with the least cost.
template <class Call>
TRANSCODED_PIXEL Winner Cheapest(int count, Call call) {
  const int least = Least(count, [&](int i) { return Min<int>(call(i), kForbidden) * kLanes + i; });
  return {least & (kLanes - 1), least >> 5};
}

// Of a value that is not zero.
TRANSCODED_PIXEL int LowestBit(uint64_t value) {
  const auto low = static_cast<uint32_t>(value);
  const auto half = low != 0 ? low : static_cast<uint32_t>(value >> 32);
  return BitLength(half & (0 - half)) + (low != 0 ? -1 : 31);
}

}  // namespace transcoded::h264

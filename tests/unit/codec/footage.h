#pragma once

// Made-up video that exercises an encoder. It is drawn with integers, so it is the same everywhere.

#include <cstdint>

#include "codec/stage/frame.h"

namespace transcoded::test {

enum class Content {
  kFlat,
  kNoise,
  // Every sample is 0 or 255.
  kHarshNoise,
  // A textured background that pans, and patches that move across it.
  kMoving,
  // The same, with vectors that reach far outside the picture.
  kRacing,
  // Another kMoving scene every kSceneFrames frames.
  kCuts,
  // kFlat, and kHarshNoise from frame kSceneFrames on.
  kBurst,
  // Grey, until kMoving fades in over 12 frames from frame 3 * kSceneFrames.
  kFadeIn,
};
// Those that a short video can tell apart.
inline constexpr int kContents = 7;
inline constexpr int kSceneFrames = 15;

// An NV12 frame on the host.
stage::Frame DrawFootage(Content content, plan::Size size, int number, uint32_t seed);

// The Y, Cb and Cr planes of an 8-bit frame on the host, one after another.
std::vector<uint8_t> PlanesOf(const stage::Frame& frame);

}  // namespace transcoded::test

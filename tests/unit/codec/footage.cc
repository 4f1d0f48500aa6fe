#include "tests/unit/codec/footage.h"

#include <algorithm>

#include "tests/unit/codec/image.h"

namespace transcoded::test {
namespace {

int Hash(uint32_t seed, int x, int y) {
  uint32_t bits = seed * 0x9e3779b1U + x * 0x85ebca6bU + y * 0xc2b2ae35U;
  for (int round = 0; round < 2; ++round) bits = (bits ^ bits >> 15) * 0x2c1b3c6dU;
  return static_cast<int>(bits >> 24);
}

// Random values every 2^bits units, with slopes between.
int Smooth(uint32_t seed, int x, int y, int bits) {
  const int side = 1 << bits;
  const auto across = [&](int row) {
    return Hash(seed, x >> bits, row) * (side - (x & (side - 1))) +
           Hash(seed, (x >> bits) + 1, row) * (x & (side - 1));
  };
  return (across(y >> bits) * (side - (y & (side - 1))) +
          across((y >> bits) + 1) * (y & (side - 1))) >>
         (2 * bits);
}

// Places are in quarter samples.
int Moving(uint32_t seed, int plane, int x, int y, int time) {
  const int patch_x = x - 11 * time;
  const int patch_y = y + 6 * time;
  if (Hash(seed, patch_x / 72, patch_y / 56) < 60)
    return Smooth(seed + 7 + plane, patch_x, patch_y, 4);
  x += 5 * time;
  y += 3 * time;
  return (3 * Smooth(seed + plane, x, y, 6) +
          Smooth(seed + plane, x, y, 3) * (Smooth(seed, x, y, 7) >> 7)) /
         4;
}

}  // namespace

stage::Frame DrawFootage(Content content, plan::Size size, int number, uint32_t seed) {
  if (content == Content::kBurst)
    content = number < kSceneFrames ? Content::kFlat : Content::kHarshNoise;
  if (content == Content::kCuts) seed += 100 * (number / kSceneFrames);
  return Paint(AV_PIX_FMT_NV12, size, [&](int plane, int x, int y) {
    const int noise = Hash(seed + 3 * number + plane, x, y);
    if (content == Content::kFlat) return Hash(seed, plane, 0);
    if (content == Content::kNoise) return noise;
    if (content == Content::kHarshNoise) return noise < 128 ? 0 : 255;
    const int scale = plane == 0 ? 4 : 8;
    const int sample = Moving(seed, plane, scale * x, scale * y,
                              content == Content::kRacing ? 17 * number : number);
    if (content != Content::kFadeIn) return sample;
    return 128 + (sample - 128) * std::clamp(number - 3 * kSceneFrames, 0, 12) / 12;
  });
}

std::vector<uint8_t> PlanesOf(const stage::Frame& frame) {
  std::vector<uint8_t> samples;
  for (const pixel::Plane& plane : frame.picture().Components().plane) {
    for (int y = 0; y < plane.height; ++y) {
      for (int x = 0; x < plane.width; ++x) samples.push_back(pixel::Load(plane, x, y) >> 8);
    }
  }
  return samples;
}

}  // namespace transcoded::test

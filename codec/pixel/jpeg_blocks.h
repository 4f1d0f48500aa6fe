#pragma once

#include <cstddef>

#include "codec/pixel/intrinsics.h"

namespace transcoded::pixel {

// A 4:2:0 picture is coded in units of 16x16 samples: four luma blocks, then one of each chroma.
inline constexpr int kBlocksPerJpegUnit = 6;
inline constexpr int kMostJpegTokensPerBlock = 63;

// Where the `i`th coefficient of a block's scan lies.
TRANSCODED_PIXEL int JpegZigzag(int i) {
  constexpr uint8_t kOrder[64] = {0,  1,  8,  16, 9,  2,  3,  10, 17, 24, 32, 25, 18, 11, 4,  5,
                                  12, 19, 26, 33, 40, 48, 41, 34, 27, 20, 13, 6,  7,  14, 21, 28,
                                  35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23, 30, 37, 44, 51,
                                  58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63};
  return kOrder[i];
}

// An AC coefficient that is not zero, or a run of 16 zeros, or the end of a block.
struct alignas(4) JpegToken {
  // The zeros before it, times 16, plus the number of its bits.
  uint16_t symbol;
  uint16_t bits;
};

// For a DC difference too.
TRANSCODED_PIXEL JpegToken MakeJpegToken(int zeros, int level) {
  const int length = BitLength(Abs(level));
  return {static_cast<uint16_t>(16 * zeros + length),
          static_cast<uint16_t>(level < 0 ? level + (1 << length) - 1 : level)};
}

struct alignas(8) JpegBlock {
  uint32_t first_token;
  uint16_t tokens;
  int16_t dc;
};

// A view of what JpegBlocks makes.
struct JpegCoefficients {
  uint64_t address;
  int blocks;

  // It starts at zero.
  TRANSCODED_PIXEL uint32_t& token_count() const { return *reinterpret_cast<uint32_t*>(address); }
  TRANSCODED_PIXEL JpegBlock* block_list() const {
    return reinterpret_cast<JpegBlock*>(address) + 1;
  }
  TRANSCODED_PIXEL JpegToken* tokens() const {
    return reinterpret_cast<JpegToken*>(block_list() + blocks);
  }
  TRANSCODED_PIXEL size_t BytesWith(size_t token_total) const {
    return sizeof(JpegBlock) * (blocks + 1) + sizeof(JpegToken) * token_total;
  }
  TRANSCODED_PIXEL size_t most_tokens() const { return size_t{kMostJpegTokensPerBlock} * blocks; }
};

// All of JPEG but its Huffman codes, for 8-bit planes. Each thread does a block: x counts those of
// a row of units, and y those rows.
struct JpegBlocks {
  static constexpr const char* kKernel = "TranscodedJpegBlocks";
  static constexpr int kLayers = 1;
  // Of a transformed coefficient, and of a step's reciprocal.
  static constexpr int kFractionBits = 4;
  static constexpr int kReciprocalBits = 15;

  Planes source;
  JpegCoefficients target;
  int blocks_across;
  // In scan order.
  uint16_t reciprocal_step[64];

  TRANSCODED_PIXEL void operator()(int x, int y, int /*layer*/) const {
    const int index = y * blocks_across + x;
    if (x >= blocks_across || index >= target.blocks) return;
    int values[64];
    LoadBlock(x / kBlocksPerJpegUnit, y, x % kBlocksPerJpegUnit, values);
    TRANSCODED_UNROLL
    for (int row = 0; row < 8; ++row) Transform<1, kCosineBits - kFractionBits>(values + 8 * row);
    TRANSCODED_UNROLL
    for (int column = 0; column < 8; ++column) Transform<8, kCosineBits>(values + column);

    int levels[64];
    int count = 0;
    int last = 0;
    TRANSCODED_UNROLL
    for (int i = 0; i < 64; ++i) {
      constexpr int kShift = kFractionBits + kReciprocalBits;
      const int value = values[JpegZigzag(i)];
      // A smaller AC level takes fewer bits, so those round up only from five eighths of a step.
      const int size =
          (Abs(value) * reciprocal_step[i] + ((i == 0 ? 4 : 3) << (kShift - 3))) >> kShift;
      levels[i] = value < 0 ? -size : size;
      if (i == 0 || size == 0) continue;
      count += 1 + ((i - last - 1) >> 4);
      last = i;
    }
    if (last < 63) ++count;
    const uint32_t first = AtomicAdd(target.token_count(), count);
    target.block_list()[index] = {first, static_cast<uint16_t>(count),
                                  static_cast<int16_t>(levels[0])};
    WriteTokens(levels, last, target.tokens() + first);
  }

 private:
  static constexpr int kCosineBits = 13;

  TRANSCODED_PIXEL void LoadBlock(int unit_x, int unit_y, int block, int (&values)[64]) const {
    const Plane plane = block < 4    ? source.plane[0]
                        : block == 4 ? source.plane[1]
                                     : source.plane[2];
    const int left = block < 4 ? 16 * unit_x + 8 * (block & 1) : 8 * unit_x;
    const int top = block < 4 ? 16 * unit_y + 4 * (block & 2) : 8 * unit_y;
    TRANSCODED_UNROLL
    for (int i = 0; i < 64; ++i) {
      const uint64_t sample =
          AddressOf(plane, Min(left + i % 8, plane.width - 1), Min(top + i / 8, plane.height - 1));
      values[i] = *reinterpret_cast<const uint8_t*>(sample) - 128;
    }
  }

  // Half the cosine of so many 16ths of pi.
  TRANSCODED_PIXEL static int HalfCosine(int sixteenths) {
    constexpr int kQuarterWave[9] = {4096, 4017, 3784, 3406, 2896, 2276, 1567, 799, 0};
    const int angle = Min(sixteenths % 32, 32 - sixteenths % 32);
    return angle <= 8 ? kQuarterWave[angle] : -kQuarterWave[16 - angle];
  }

  // The DCT of one row or column. Even frequencies are symmetric about its middle, and odd ones
  // not.
  template <int kStride, int kDroppedBits>
  TRANSCODED_PIXEL static void Transform(int* values) {
    int halves[2][4];
    TRANSCODED_UNROLL
    for (int i = 0; i < 4; ++i) {
      halves[0][i] = values[i * kStride] + values[(7 - i) * kStride];
      halves[1][i] = values[i * kStride] - values[(7 - i) * kStride];
    }
    TRANSCODED_UNROLL
    for (int frequency = 0; frequency < 8; ++frequency) {
      int sum = 1 << (kDroppedBits - 1);
      TRANSCODED_UNROLL
      for (int i = 0; i < 4; ++i)
        sum += halves[frequency & 1][i] * HalfCosine(frequency == 0 ? 4 : (2 * i + 1) * frequency);
      values[frequency * kStride] = sum >> kDroppedBits;
    }
  }

  TRANSCODED_PIXEL static void WriteTokens(const int (&levels)[64], int last, JpegToken* tokens) {
    int zeros = 0;
    TRANSCODED_UNROLL
    for (int i = 1; i < 64; ++i) {
      if (i > last || (levels[i] == 0 && zeros < 15)) {
        ++zeros;
        continue;
      }
      *tokens++ = MakeJpegToken(zeros, levels[i]);
      zeros = 0;
    }
    if (last < 63) *tokens = {};
  }
};

}  // namespace transcoded::pixel

#pragma once

// Blocks of samples, and how much two of them differ.

#include "codec/h264/kernels/warp.h"

namespace transcoded::h264 {

// 4x4 samples. The leftmost of a row is its lowest byte.
struct alignas(16) Block {
  uint32_t row[4];

  TRANSCODED_PIXEL int At(int x, int y) const { return static_cast<int>(row[y] >> (8 * x) & 0xff); }
  TRANSCODED_PIXEL const uint8_t* bytes() const { return reinterpret_cast<const uint8_t*>(row); }
};

inline constexpr int kLumaBlocks = 16;
inline constexpr int kChromaBlocks = 8;
inline constexpr int kBlocks = kLumaBlocks + kChromaBlocks;

// Blocks are numbered as in the standard: the four of each 8x8 quadrant come together.
TRANSCODED_PIXEL int BlockAt(int column, int row) {
  return (column & 1) | (row & 1) << 1 | (column & 2) << 1 | (row & 2) << 2;
}
TRANSCODED_PIXEL int ColumnOf(int block) { return (block & 1) | (block >> 1 & 2); }
TRANSCODED_PIXEL int RowOf(int block) { return (block >> 1 & 1) | (block >> 2 & 2); }

// Planes are Y, Cb and Cr.
TRANSCODED_PIXEL int FirstBlockOf(int plane) { return plane == 0 ? 0 : 12 + 4 * plane; }
TRANSCODED_PIXEL int SideOf(int plane) { return plane == 0 ? 16 : 8; }

// Those of a macroblock: luma, then Cb, then Cr.
struct Samples {
  Block block[kBlocks];

  TRANSCODED_PIXEL uint8_t& At(int plane, int x, int y) {
    return reinterpret_cast<uint8_t*>(block)[OffsetOf(plane, x, y)];
  }
  TRANSCODED_PIXEL int At(int plane, int x, int y) const {
    return reinterpret_cast<const uint8_t*>(block)[OffsetOf(plane, x, y)];
  }
  TRANSCODED_PIXEL static int OffsetOf(int plane, int x, int y) {
    return (FirstBlockOf(plane) + BlockAt(x >> 2, y >> 2)) * 16 + (y & 3) * 4 + (x & 3);
  }
};

TRANSCODED_PIXEL void Copy(const Samples& from, Samples& to) {
  ForEach(kBlocks, [&](int i) { to.block[i] = from.block[i]; });
}

TRANSCODED_PIXEL int ClipSample(int value) { return Clamp(value, 0, 255); }

// `sample(x, y)` gives values from 0 to 255.
template <class Sample>
TRANSCODED_PIXEL Block MakeBlock(Sample sample) {
  Block block{};
  TRANSCODED_UNROLL
  for (int i = 0; i < 16; ++i) {
    block.row[i >> 2] |= static_cast<uint32_t>(sample(i & 3, i >> 2)) << (8 * (i & 3));
  }
  return block;
}

// Halves round up.
TRANSCODED_PIXEL Block Average(const Block& a, const Block& b) {
  Block mean;
  TRANSCODED_UNROLL
  for (int y = 0; y < 4; ++y) {
    mean.row[y] = (a.row[y] | b.row[y]) - (((a.row[y] ^ b.row[y]) & 0xfefefefeU) >> 1);
  }
  return mean;
}

// A word's first and third samples, or its second and fourth, as two 16-bit numbers.
TRANSCODED_PIXEL uint32_t EvenSamples(uint32_t word) { return word & 0x00ff00ffU; }
TRANSCODED_PIXEL uint32_t OddSamples(uint32_t word) { return word >> 8 & 0x00ff00ffU; }

// Adds the absolute differences of four samples to `sum`.
TRANSCODED_PIXEL int AddSad(uint32_t a, uint32_t b, int sum) {
#ifdef TRANSCODED_ON_GPU
  asm("vabsdiff4.u32.u32.u32.add %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
#else
  for (int shift = 0; shift < 32; shift += 8)
    sum += Abs(static_cast<int>((a >> shift & 0xff) - (b >> shift & 0xff)));
#endif
  return sum;
}

TRANSCODED_PIXEL int Sad(const Block& a, const Block& b) {
  int sum = 0;
#ifdef TRANSCODED_ON_GPU
  TRANSCODED_UNROLL
  for (int y = 0; y < 4; ++y) sum = AddSad(a.row[y], b.row[y], sum);
#else
  for (int i = 0; i < 16; ++i) sum += Abs(a.bytes()[i] - b.bytes()[i]);
#endif
  return sum;
}

TRANSCODED_PIXEL int DotProduct(const Block& a, const Block& b) {
  int sum = 0;
#ifdef TRANSCODED_ON_GPU
  TRANSCODED_UNROLL
  for (int y = 0; y < 4; ++y)
    asm("dp4a.u32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a.row[y]), "r"(b.row[y]));
#else
  for (int i = 0; i < 16; ++i) sum += a.bytes()[i] * b.bytes()[i];
#endif
  return sum;
}

TRANSCODED_PIXEL int SumOf(const Block& block) {
  constexpr uint32_t kOnes = 0x01010101;
  return DotProduct(block, {{kOnes, kOnes, kOnes, kOnes}});
}

TRANSCODED_PIXEL int SquaredError(const Block& a, const Block& b) {
  return DotProduct(a, a) + DotProduct(b, b) - 2 * DotProduct(a, b);
}

// Half the sum of the absolute Hadamard-transformed differences.
TRANSCODED_PIXEL int Satd(const Block& a, const Block& b) {
#ifdef TRANSCODED_ON_GPU
  // Each byte is a weight of 1 or -1.
  constexpr uint32_t kBasis[4] = {0x01010101, 0xff01ff01, 0xffff0101, 0x01ffff01};
  constexpr uint32_t kNegated[4] = {0xffffffff, 0x01ff01ff, 0x0101ffff, 0xff0101ff};
  int sum = 0;
  TRANSCODED_UNROLL
  for (int k = 0; k < 4; ++k) {
    int across[4];
    TRANSCODED_UNROLL
    for (int y = 0; y < 4; ++y) {
      asm("dp4a.u32.s32 %0, %1, %2, 0;" : "=r"(across[y]) : "r"(a.row[y]), "r"(kBasis[k]));
      asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(across[y]) : "r"(b.row[y]), "r"(kNegated[k]));
    }
    // |p + q| + |p - q| is twice the larger of |p| and |q|.
    sum += Max(Abs(across[0] + across[1]), Abs(across[2] + across[3])) +
           Max(Abs(across[0] - across[1]), Abs(across[2] - across[3]));
  }
  return sum;
#else
  using Pairs = uint16_t __attribute__((vector_size(16)));
  using Vector = int16_t __attribute__((vector_size(16)));
  const auto first = __builtin_bit_cast(Pairs, a);
  const auto second = __builtin_bit_cast(Pairs, b);
  const auto even = __builtin_bit_cast(Vector, (first & 0xff) - (second & 0xff));
  const auto odd = __builtin_bit_cast(Vector, (first >> 8) - (second >> 8));
  Vector p = even + odd;
  Vector q = even - odd;
  // Interleaving brings the next pair of each butterfly into the same lane of p and q.
  const auto interleave = [&] {
    const Vector low = __builtin_shufflevector(p, q, 0, 8, 1, 9, 2, 10, 3, 11);
    q = __builtin_shufflevector(p, q, 4, 12, 5, 13, 6, 14, 7, 15);
    p = low;
  };
  for (int stage = 0; stage < 2; ++stage) {
    interleave();
    const Vector difference = p - q;
    p += q;
    q = difference;
  }
  interleave();
  const auto larger = [](Vector x, Vector y) { return x > y ? x : y; };
  Vector sums = larger(larger(p, -p), larger(q, -q));
  sums += __builtin_shufflevector(sums, sums, 4, 5, 6, 7, 0, 1, 2, 3);
  sums += __builtin_shufflevector(sums, sums, 2, 3, 0, 1, 6, 7, 4, 5);
  return sums[0] + sums[1];
#endif
}

}  // namespace transcoded::h264

#pragma once

// What is recorded of each macroblock.

#include "codec/h264/kernels/samples.h"

namespace transcoded::h264 {

// In quarter samples.
struct alignas(4) Vector {
  int16_t x;
  int16_t y;

  TRANSCODED_PIXEL bool operator==(const Vector& other) const {
    return x == other.x && y == other.y;
  }
};

TRANSCODED_PIXEL Vector MakeVector(int x, int y) {
  return {static_cast<int16_t>(x), static_cast<int16_t>(y)};
}

// Each reference list holds one picture: list 0 an earlier one, and list 1 a later one. These are
// sets of lists.
inline constexpr int kEarlier = 1;
inline constexpr int kLater = 2;
inline constexpr int kBoth = 3;
// In place of a set, for what lies outside the picture or is not coded yet.
inline constexpr int kUnavailable = 4;

// That of an 8x8 quadrant, the smallest partition that we use. An unused list's vector is zero, and
// an intra block uses neither list.
struct Motion {
  Vector vector[2];
  int lists;

  TRANSCODED_PIXEL bool Uses(int list) const { return (lists >> list & 1) != 0; }
};

TRANSCODED_PIXEL Motion MakeMotion(int lists, Vector earlier, Vector later) {
  return {{(lists & kEarlier) != 0 ? earlier : Vector{}, (lists & kLater) != 0 ? later : Vector{}},
          lists};
}

// How an inter macroblock is partitioned. Bit 0 cuts it into rows, and bit 1 into columns.
inline constexpr int k16x16 = 0;
inline constexpr int k16x8 = 1;
inline constexpr int k8x16 = 2;
inline constexpr int k8x8 = 3;
inline constexpr int kShapes = 4;

// The first quadrant of the partition that holds this one.
TRANSCODED_PIXEL int LeaderOf(int shape, int quadrant) {
  return quadrant & ((shape & 1) << 1 | shape >> 1);
}

enum class MacroblockType : uint8_t {
  kSkip,
  kDirect,
  kInter,
  kIntra4x4,
  kIntra8x8,
  kIntra16x16,
  kPcm,
};

TRANSCODED_PIXEL bool IsIntra(MacroblockType type) { return type >= MacroblockType::kIntra4x4; }

// Quantised coefficients in scan order. The first of an AC block is unused. An 8x8 block takes the
// four in a row that belong to its quadrant.
struct alignas(16) Levels {
  int16_t level[16];
};

// A macroblock's levels are those of its blocks, and then these.
inline constexpr int kLumaDc = kBlocks;
inline constexpr int kChromaDc = kBlocks + 1;
inline constexpr int kLevelBlocks = kBlocks + 3;
inline constexpr int kLumaMask = 0xffff;
inline constexpr int kChromaAcMask = 0xff << kLumaBlocks;
inline constexpr int kChromaDcMask = 3 << kChromaDc;

// All that the host needs to write a macroblock.
struct alignas(16) MacroblockSyntax {
  MacroblockType type;
  uint8_t qp;
  bool transform_8x8;
  uint8_t shape;
  // Two bits for each quadrant. Neither list means direct prediction.
  uint8_t lists;
  uint8_t intra_16x16_mode;
  uint8_t chroma_mode;
  // A bit for each block that has levels. Only those are stored, in order, from `first_levels`. A
  // PCM macroblock stores its Samples there instead.
  int coded_blocks;
  int first_levels;
  union {
    // By quadrant and list.
    Vector vector_difference[4][2];
    // By block: -1 for the predicted mode, or else rem_intra_pred_mode.
    int8_t intra_mode_code[kLumaBlocks];
  };

  TRANSCODED_PIXEL int ListsOf(int quadrant) const { return lists >> (2 * quadrant) & 3; }
  TRANSCODED_PIXEL int level_blocks() const {
    return type == MacroblockType::kPcm ? sizeof(Samples) / sizeof(Levels)
                                        : CountBits(coded_blocks);
  }
};

// Any other macroblock keeps the QP of the one before it.
TRANSCODED_PIXEL bool SendsQp(MacroblockType type, int coded_blocks) {
  return type == MacroblockType::kIntra16x16 || coded_blocks != 0;
}

// What its neighbours and the deblocking filter need to know.
struct alignas(16) MacroblockState {
  Motion motion[4];
  uint8_t intra_mode[kLumaBlocks];
  int coded_blocks;
  MacroblockType type;
  uint8_t qp;
  bool transform_8x8;
};

// What the lookahead has found, in the picture at half size.
struct MacroblockEstimate {
  Motion motion;
  int intra_cost;
  int inter_cost;
  // From the macroblock's own detail, in 256ths of a QP.
  int adaptive_offset;
  // How much of the cost of later B-frames, and of later P-frames, is saved by this macroblock.
  uint32_t saves_b_frames;
  uint32_t saves_p_frames;
};

// The best vectors that the search found for a quadrant, and its SATD by set of lists, less one.
struct alignas(16) SearchedQuadrant {
  Vector vector[2];
  uint16_t satd[3];
};

struct SearchedMacroblock {
  SearchedQuadrant quadrant[kShapes][4];
  // Of any shape, with what its further vectors are likely to cost.
  int least_satd;
  // Shapes other than 16x16 were searched.
  bool split;
};

}  // namespace transcoded::h264

#pragma once

// The encoder's guesses at what syntax costs, and where it stops looking for something better. They
// were fitted on real footage; docs/cuda-encoder.md tells how to judge a change.

namespace transcoded::h264 {

// Costs are counted in sixteenths: of a bit once a block is transformed, and of a SATD before.
inline constexpr int kBit = 16;

// Logarithms in 256ths, at QP 0. See SatdPerBit and CostPerError.
inline constexpr int kLogSatdPerBit = 512;
inline constexpr int kLogCostPerError = 6360;

// Adaptive quantisation. Flat areas would get a very low QP without the least variance.
inline constexpr int kLeastVariance = 256;
inline constexpr int kLogTypicalVariance = 3700;

// In 256ths: a macroblock keeps the last QP unless its own is this far from it.
inline constexpr int kLeastQpChange = 704;

// In 64ths of a step: rounding leans towards zero, since a larger level costs more bits.
inline constexpr int kRoundingOffset = 25;

// What levels are taken to cost: each one, each bit of twice its size, each zero before it, and
// each block that has any.
inline constexpr int kLevelCost = 16;
inline constexpr int kLevelBitCost = 32;
inline constexpr int kZeroCost4x4 = 10;
inline constexpr int kZeroCost8x8 = 10;
inline constexpr int kBlockCost4x4 = 24;
inline constexpr int kBlockCost8x8 = 40;

// The flags that come with having any levels, in a part of a macroblock or in all of it.
inline constexpr int kQuadrantFlagsCost = 48;
inline constexpr int kChromaDcFlagsCost = 8;
inline constexpr int kChromaAcFlagsCost = 48;
inline constexpr int kIntra16x16AcFlagsCost = 128;
inline constexpr int kResidualFlagsCost = 72;

// Not skipping a macroblock, and more so for each neighbour that is skipped.
inline constexpr int kNotSkippedCost = 16;
inline constexpr int kSkippedNeighbourCost = 24;

// Types and vectors are counted in whole bits, of which CABAC saves some.
inline constexpr int kHeaderBitCost = 13;
inline constexpr int kPHalvesBits = 3;
inline constexpr int kPQuadrantsBits = 4;
inline constexpr int kBWholeBits = 3;
inline constexpr int kBHalvesBits = 7;
inline constexpr int kBQuadrantsBits = 11;
inline constexpr int kDirectQuadrantBits = -1;

// Intra macroblocks.
inline constexpr int kIntraInInterFrameBits = 7;
inline constexpr int kWholePlaneModeBits = 2;
inline constexpr int kIntra16x16Cost = 80;
inline constexpr int kIntra8x8Cost = 48;
inline constexpr int kIntra4x4Cost = 112;
inline constexpr int kExpectedModeCost = 16;
inline constexpr int kOtherModeCost = 64;

// The lookahead, at half size. Its search ends at a match that is good enough.
inline constexpr int kEstimatedModeSatd = 20;
inline constexpr int kEstimatedSadPerBit = 2;
inline constexpr int kGoodEnoughSad = 16;

// The search, in bits' worth of SATD: what must be left for it to refine a seed, and to split the
// macroblock, and what quadrants must gain for it to try halves.
inline constexpr int kBitsToRefineP = 25;
inline constexpr int kBitsToRefineB = 50;
inline constexpr int kBitsToSplitP = 100;
inline constexpr int kBitsToSplitB = 160;
inline constexpr int kBitsToTryHalves = 10;
inline constexpr int kMostHalfSampleRounds = 2;

// What vectors are likely to take, before their predictions are known.
inline constexpr int kLeastVectorBits = 4;
inline constexpr int kFurtherHalfBits = 8;
inline constexpr int kFurtherQuadrantsBits = 16;

// A macroblock that costs less is not tried in other ways.
inline constexpr int kGoodEnoughCost = 24 * kBit;
inline constexpr int kLeastCostFor4x4 = 60 * kBit;

// In bits' worth of error: what a block of an inter macroblock must have to be transformed.
inline constexpr int kBitsToTransform4x4 = 30;
inline constexpr int kBitsToTransform8x8 = 30;
inline constexpr int kBitsToTransformChroma = 14;

// In 16ths. Intra is tried where the lookahead's inter cost is this share of its intra cost, and
// Intra 16x16 with its header is at most this much worse than the best inter prediction.
inline constexpr int kShareToTryIntraInP = 10;
inline constexpr int kShareToTryIntraInB = 15;
inline constexpr int kIntraLeeway = 6;
inline constexpr int kIntraHeaderBits = 10;

}  // namespace transcoded::h264

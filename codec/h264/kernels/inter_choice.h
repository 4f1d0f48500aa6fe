#pragma once

// Chooses among skipping a macroblock and the ways to predict it from other pictures.

#include "codec/h264/kernels/attempt.h"
#include "codec/h264/kernels/motion_search.h"

namespace transcoded::h264 {

class InterChoice {
 public:
  // The best prediction of one shape.
  struct Candidate {
    MotionField field;
    Vector difference[4][2];
    int lists;
    int header_bits;
    int satd;
  };

  struct Scratch {
    SearchedMacroblock searched;
    // The motion of a skipped macroblock, and in a B-frame of any direct quadrant.
    Motion implied[4];
    int implied_satd[kLumaBlocks];
    Candidate candidates[kShapes];
    Motion trial[kTrials];
    int trial_satd[kTrials][4];
  };

  TRANSCODED_PIXEL InterChoice(MacroblockContext& context, Scratch& scratch)
      : context_(context), scratch_(scratch), b_frame_(context.job.reference_count == 2) {}

  // Offers its attempts to the context. Returns the least SATD cost, or zero if the macroblock is
  // so well predicted that intra coding need not be tried.
  TRANSCODED_PIXEL int Run() {
    LoadNeighbourhood();
    int least = 0;
    int shape = k16x16;
    // The implied motion, and then its best rival. A loop leaves only one copy of Code in the
    // kernel.
    TRANSCODED_KEEP_LOOP
    for (bool implied = true;; implied = false) {
      Predict(implied, shape);
      if (implied) least = MeasureImplied();
      Code(implied, shape);
      if (context_.best_cost < kGoodEnoughCost) return 0;
      if (!implied ||
          least < scratch_.searched.least_satd * kBit + kLeastVectorBits * context_.satd_per_bit)
        break;
      const Winner whole = TryWhole();
      const Winner rival = Cheapest(scratch_.searched.split ? kShapes : 1, [&](int each) {
        const int cost = Complete(each, scratch_.trial[whole.index]);
        return each == k16x16 ? whole.cost : cost;
      });
      if (rival.cost > least) break;
      shape = rival.index;
      least = rival.cost;
    }
    return context_.best().syntax.type == MacroblockType::kSkip ? 0 : least;
  }

 private:
  TRANSCODED_PIXEL const MotionField& border() const { return scratch_.candidates[k16x16].field; }

  TRANSCODED_PIXEL void LoadNeighbourhood() {
    const CodingJob& job = context_.job;
    const int macroblock = job.source.grid.IndexOf(context_.x, context_.y);
    ForEach(kShapes * 4 + 1, [&](int i) {
      const SearchedMacroblock& searched = job.working.searched()[macroblock];
      if (i < kShapes * 4) {
        scratch_.searched.quadrant[i >> 2][i & 3] = searched.quadrant[i >> 2][i & 3];
      } else {
        scratch_.searched.least_satd = searched.least_satd;
        scratch_.searched.split = searched.split;
      }
    });
    ForEach(12, [&](int i) {
      const int x = (i & 3) - 1;
      const int y = (i >> 2) - 1;
      const int neighbour = y >= 0 ? kLeft : x < 0 ? kAboveLeft : x < 2 ? kAbove : kAboveRight;
      const Motion motion =
          y >= 0 && x >= 0 ? Motion{{}, kUnavailable}
                           : context_.bench.neighbours[neighbour].motion[(x & 1) + 2 * (y & 1)];
      for (Candidate& candidate : scratch_.candidates) candidate.field.At(x, y) = motion;
    });
    const VectorPredictor predictor(border(), k16x16, 0);
    predicted_[0] = predictor.Predict(0);
    predicted_[1] = predictor.Predict(1);
    const int still = b_frame_ ? job.references[1].still_quadrants()[macroblock] : 0;
    ForEach(4, [&](int quadrant) {
      scratch_.implied[quadrant] =
          b_frame_ ? predictor.DirectMotion((still >> quadrant & 1) != 0) : predictor.SkipMotion();
    });
  }

  // The SATD cost of the prediction in next(), which is by the implied motion.
  TRANSCODED_PIXEL int MeasureImplied() {
    return kBit * Sum(kLumaBlocks, [&](int block) {
             return scratch_.implied_satd[block] = Satd(context_.bench.source.block[block],
                                                        context_.next().samples.block[block]);
           });
  }

  // From the search, and from the neighbours.
  TRANSCODED_PIXEL Motion Guess(int trial) const {
    const SearchedQuadrant& found = scratch_.searched.quadrant[k16x16][0];
    if (b_frame_) {
      // The low two bits tell which lists take the predicted vector.
      const int lists = trial < 4 ? kBoth : trial < 6 ? kEarlier : kLater;
      const int predicted = trial < 4 ? trial : (trial & 1) * kBoth;
      return MakeMotion(lists, (predicted & kEarlier) != 0 ? predicted_[0] : found.vector[0],
                        (predicted & kLater) != 0 ? predicted_[1] : found.vector[1]);
    }
    const Vector vector = trial == 0   ? found.vector[0]
                          : trial == 1 ? predicted_[0]
                          : trial < 4  ? border().At(-1, trial - 2).vector[0]
                                       : border().At(trial - 5, -1).vector[0];
    return MakeMotion(kEarlier, vector, {});
  }

  TRANSCODED_PIXEL static int MotionBits(const Motion& motion, const Vector (&predicted)[2]) {
    return (motion.Uses(0) ? VectorBits(motion.vector[0], predicted[0]) : 0) +
           (motion.Uses(1) ? VectorBits(motion.vector[1], predicted[1]) : 0);
  }

  // Whole bits for the macroblock's type.
  TRANSCODED_PIXEL int TypeBits(int shape) const {
    if (b_frame_)
      return shape == k16x16 ? kBWholeBits : shape == k8x8 ? kBQuadrantsBits : kBHalvesBits;
    return shape == k16x16 ? 1 : shape == k8x8 ? kPQuadrantsBits : kPHalvesBits;
  }

  // Measures eight motions of the whole macroblock.
  TRANSCODED_PIXEL Winner TryWhole() {
    const CodingJob& job = context_.job;
    ForEach(kLanes, [&](int lane) {
      const int trial = lane >> 2;
      const int quadrant = lane & 3;
      const Motion motion = Guess(trial);
      const int satd =
          QuadrantSatd(&context_.bench.source.block[4 * quadrant], job.references[0].luma(),
                       job.references[1].luma(), 16 * context_.x + 8 * (quadrant & 1),
                       16 * context_.y + 4 * (quadrant & 2), motion);
      scratch_.trial_satd[trial][quadrant] = satd;
      if (quadrant == 0) scratch_.trial[trial] = motion;
    });
    return Cheapest(kTrials, [&](int trial) {
      const int* satd = scratch_.trial_satd[trial];
      return (satd[0] + satd[1] + satd[2] + satd[3]) * kBit +
             (TypeBits(k16x16) + MotionBits(scratch_.trial[trial], predicted_)) *
                 context_.satd_per_bit;
    });
  }

  // One lane fills in the candidate of a shape, partition by partition, since each one's vectors
  // are predicted from those before it. Returns its SATD cost, except for 16x16, whose cost
  // TryWhole has found.
  TRANSCODED_PIXEL int Complete(int shape, const Motion& whole) {
    Candidate& candidate = scratch_.candidates[shape];
    candidate.lists = 0;
    candidate.header_bits = TypeBits(shape);
    candidate.satd = 0;
    TRANSCODED_KEEP_LOOP
    for (int quadrant = 0; quadrant < 4; ++quadrant) {
      const int leader = LeaderOf(shape, quadrant);
      if (leader == quadrant) {
        ChoosePartition(shape, quadrant, whole, candidate);
        continue;
      }
      candidate.field.At(quadrant & 1, quadrant >> 1) = candidate.field.At(leader & 1, leader >> 1);
      candidate.difference[quadrant][0] = candidate.difference[leader][0];
      candidate.difference[quadrant][1] = candidate.difference[leader][1];
      candidate.lists |= (candidate.lists >> (2 * leader) & 3) << (2 * quadrant);
    }
    return candidate.satd * kBit + candidate.header_bits * context_.satd_per_bit;
  }

  TRANSCODED_PIXEL void ChoosePartition(int shape, int quadrant, const Motion& whole,
                                        Candidate& candidate) {
    const VectorPredictor predictor(candidate.field, shape, quadrant);
    const Vector predicted[2] = {predictor.Predict(0), b_frame_ ? predictor.Predict(1) : Vector{}};
    const SearchedQuadrant* found = scratch_.searched.quadrant[shape];
    Motion motion = scratch_.implied[quadrant];
    const int* implied_satd = &scratch_.implied_satd[4 * quadrant];
    int satd = implied_satd[0] + implied_satd[1] + implied_satd[2] + implied_satd[3];
    int bits = kDirectQuadrantBits;
    int sent_lists = 0;
    int least = b_frame_ && shape == k8x8 ? satd * kBit + bits * context_.satd_per_bit : INT32_MAX;
    // TryWhole has already chosen the lists of 16x16.
    const int last_lists = b_frame_ && shape != k16x16 ? kBoth : kEarlier;
    TRANSCODED_KEEP_LOOP
    for (int lists = kEarlier; lists <= last_lists; ++lists) {
      const Motion option =
          shape == k16x16 ? whole
                          : MakeMotion(lists, found[quadrant].vector[0], found[quadrant].vector[1]);
      int option_satd = found[quadrant].satd[lists - 1];
      if (shape == k16x8 || shape == k8x16) option_satd += found[quadrant + shape].satd[lists - 1];
      const int option_bits = MotionBits(option, predicted);
      const int cost = option_satd * kBit + option_bits * context_.satd_per_bit;
      if (cost >= least) continue;
      least = cost;
      motion = option;
      satd = option_satd;
      bits = option_bits;
      sent_lists = option.lists;
    }
    candidate.field.At(quadrant & 1, quadrant >> 1) = motion;
    candidate.lists |= sent_lists << (2 * quadrant);
    candidate.header_bits += bits;
    candidate.satd += satd;
    TRANSCODED_UNROLL
    for (int list = 0; list < 2; ++list) {
      const Vector vector = motion.vector[list];
      candidate.difference[quadrant][list] =
          (sent_lists >> list & 1) != 0
              ? MakeVector(vector.x - predicted[list].x, vector.y - predicted[list].y)
              : Vector{};
    }
  }

  // Begins next() with the implied motion, or with a shape's candidate.
  TRANSCODED_PIXEL void Predict(bool implied, int shape) {
    Attempt& attempt = context_.next();
    const Candidate& candidate = scratch_.candidates[shape];
    ForEach(4, [&](int quadrant) {
      attempt.motion[quadrant] =
          implied ? scratch_.implied[quadrant] : candidate.field.At(quadrant & 1, quadrant >> 1);
    });
    ForEach(kBlocks, [&](int block) {
      attempt.samples.block[block] =
          PredictBlock(context_.job, context_.x, context_.y, block, attempt.motion);
    });
  }

  // Codes the residual of next(), and offers the result.
  TRANSCODED_PIXEL void Code(bool implied, int shape) {
    Workbench& bench = context_.bench;
    Attempt& attempt = context_.next();
    const Candidate& candidate = scratch_.candidates[shape];
    // The 8x8 transform does as well, unless the error is concentrated in a block.
    CodeBlocks(context_, 0, kBlocks, false,
               context_.job.transform_8x8 ? kBitsToTransform4x4 * kBit : kLeastUsefulCost);
    const CodedPart chroma = FinishChroma(context_);
    bool transform_8x8 = false;
    const CodedPart luma = FinishLuma(transform_8x8);
    const int uncoded =
        Sum(kBlocks + 2, [&](int i) { return bench.block_cost[i < kBlocks ? i : i + 1].uncoded; });
    CodedPart coded{luma.blocks | chroma.blocks, luma.cost + chroma.cost + kResidualFlagsCost};
    if (coded.cost >= uncoded) coded = {0, uncoded};

    MacroblockSyntax syntax{};
    syntax.type = implied && b_frame_ ? MacroblockType::kDirect : MacroblockType::kInter;
    // Neighbours that are not skipped make it cheaper not to skip.
    const int skipped = (bench.neighbours[kLeft].type == MacroblockType::kSkip ? 1 : 0) +
                        (bench.neighbours[kAbove].type == MacroblockType::kSkip ? 1 : 0);
    int cost = coded.cost + kNotSkippedCost + skipped * kSkippedNeighbourCost;
    const Vector skip_vector = scratch_.implied[0].vector[0];
    if (!implied) {
      cost += candidate.header_bits * kHeaderBitCost;
    } else {
      cost += kBit * (b_frame_ ? 1 : 1 + VectorBits(skip_vector, predicted_[0]));
      if (uncoded <= cost) {
        syntax.type = MacroblockType::kSkip;
        coded.blocks = 0;
        cost = uncoded;
      }
    }
    if (!context_.Offer(cost)) return;
    syntax.coded_blocks = coded.blocks;
    syntax.transform_8x8 = transform_8x8 && (coded.blocks & kLumaMask) != 0;
    syntax.shape = static_cast<uint8_t>(shape);
    constexpr int kAllEarlier = 0b01010101;
    if (syntax.type == MacroblockType::kInter) {
      syntax.lists = static_cast<uint8_t>(implied ? kAllEarlier : candidate.lists);
      TRANSCODED_UNROLL
      for (int quadrant = 0; quadrant < 4; ++quadrant) {
        syntax.vector_difference[quadrant][0] =
            implied ? MakeVector(skip_vector.x - predicted_[0].x, skip_vector.y - predicted_[0].y)
                    : candidate.difference[quadrant][0];
        syntax.vector_difference[quadrant][1] =
            implied ? Vector{} : candidate.difference[quadrant][1];
      }
    }
    Once([&] { attempt.syntax = syntax; });
  }

  // After CodeBlocks. Takes the 8x8 transform if that is cheaper.
  TRANSCODED_PIXEL CodedPart FinishLuma(bool& transform_8x8) {
    Workbench& bench = context_.bench;
    Attempt& attempt = context_.next();
    CodedPart small{};
    int largest_cost = 0;
    for (int first = 0; first < kLumaBlocks; first += 4) {
      const CodedPart part = ChooseGroup(bench.block_cost, first, 4, kQuadrantFlagsCost);
      small = {small.blocks | part.blocks, small.cost + part.cost};
      largest_cost = Max(largest_cost, part.cost);
    }
    if (!context_.job.transform_8x8 || largest_cost < kBitsToTransform8x8 * kBit) return small;
    bench.residual_8x8.Code(bench.source.block, 4, attempt.samples.block, context_.luma,
                            bench.spare_levels);
    CodedPart large{};
    for (int quadrant = 0; quadrant < 4; ++quadrant) {
      const BlockCost cost = bench.residual_8x8.cost(quadrant);
      large = {large.blocks | (cost.has_levels() ? 0xf << (4 * quadrant) : 0),
               large.cost + cost.coded};
    }
    transform_8x8 = large.blocks != 0 && large.cost < small.cost;
    if (!transform_8x8) return small;
    ForEach(kLumaBlocks, [&](int block) { attempt.levels[block] = bench.spare_levels[block]; });
    return large;
  }

  MacroblockContext& context_;
  Scratch& scratch_;
  bool b_frame_;
  // For the whole macroblock, by list.
  Vector predicted_[2] = {};
};

}  // namespace transcoded::h264

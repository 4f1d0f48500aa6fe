#pragma once

// The kernels that measure one pair of frames, and what their sums mean. The host and the GPU share
// all of it.

#include <cstddef>
#include <tuple>

#include "codec/score/kernels/list.h"
#include "codec/score/scorer.h"

namespace transcoded::score {

// What the kernels add to. It begins as zeros.
struct Totals {
  double similarity[pixel::kPlaneCount][Similarity::kTotals];
  double motion;
  double vif[kScales][Vif0::kTotals];
  double detail[kScales][DetailLoss::kTotals];
};

// In the order in which they must run.
using PairKernels = std::tuple<Similarity, Similarity, Similarity, Expand, Motion, Vif0, Vif1, Vif2,
                               Vif3, DetailLoss, DetailLoss, DetailLoss, DetailLoss>;

// The floats that the kernels need to work in.
size_t WorkspaceFloats(plan::Size size);

// `workspace` and `totals` are addresses where the frames are. Fails if the frames do not match.
absl::StatusOr<PairKernels> KernelsFor(const FramePair& pair, plan::Size size, uint64_t workspace,
                                       uint64_t totals);

Features FeaturesOf(const Totals& totals, const PairKernels& kernels);

}  // namespace transcoded::score

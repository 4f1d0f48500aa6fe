#pragma once

// The scoring kernels. Each is launched with kThreadsPerTile threads to each tile of its `grid`.

#include "codec/score/kernels/detail_loss.h"
#include "codec/score/kernels/expand.h"
#include "codec/score/kernels/motion.h"
#include "codec/score/kernels/similarity.h"
#include "codec/score/kernels/vif.h"

namespace transcoded::score {

using Vif0 = Vif<0>;
using Vif1 = Vif<1>;
using Vif2 = Vif<2>;
using Vif3 = Vif<3>;

}  // namespace transcoded::score

// clang-format off
#define TRANSCODED_FOR_EACH_SCORE_KERNEL(APPLY)                     \
  APPLY(Similarity) APPLY(Expand) APPLY(Motion) APPLY(DetailLoss) \
  APPLY(Vif0) APPLY(Vif1) APPLY(Vif2) APPLY(Vif3)
// clang-format on

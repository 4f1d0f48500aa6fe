#pragma once

// The encoder's kernels, in the order in which a picture meets them. Each takes a Batch of its Job,
// and is launched with one warp to a block, on the grid that its WarpsFor gives.

#include "codec/h264/kernels/coarse_search.h"
#include "codec/h264/kernels/code_rows.h"
#include "codec/h264/kernels/deblock.h"
#include "codec/h264/kernels/estimate.h"
#include "codec/h264/kernels/interpolate.h"
#include "codec/h264/kernels/motion_search.h"
#include "codec/h264/kernels/prepare.h"
#include "codec/h264/kernels/propagate.h"

// clang-format off
#define TRANSCODED_FOR_EACH_H264_KERNEL(APPLY)                                     \
  APPLY(Prepare) APPLY(CoarseSearch) APPLY(Scan) APPLY(Estimate) APPLY(Propagate) \
  APPLY(MotionSearch) APPLY(CodeRows) APPLY(Deblock) APPLY(Interpolate)
// clang-format on

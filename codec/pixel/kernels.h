#pragma once

// The list of kernels. Each is a struct of parameters whose operator() computes one sample, and is
// compiled both for the GPU and for the host.

#include "codec/pixel/blend.h"
#include "codec/pixel/color_map.h"
#include "codec/pixel/deinterlace.h"
#include "codec/pixel/fill.h"
#include "codec/pixel/jpeg_blocks.h"
#include "codec/pixel/resample.h"

#define TRANSCODED_FOR_EACH_KERNEL(APPLY) \
  APPLY(Blend)                            \
  APPLY(ColorMap) APPLY(Deinterlace) APPLY(Dim) APPLY(Fill) APPLY(JpegBlocks) APPLY(Resample)

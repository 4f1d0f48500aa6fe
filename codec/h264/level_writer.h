#pragma once

#include "codec/h264/cabac.h"

namespace transcoded::h264 {

// The standard's ctxBlockCat.
enum class BlockKind { kLumaDc, kLumaAc, kLuma4x4, kChromaDc, kChromaAc, kLuma8x8 };

// Writes the levels of a block that has some (7.3.5.3.3 of the standard). They are in scan order,
// with a place for the DC coefficient even where that is sent apart.
void WriteLevels(CabacEncoder& cabac, BlockKind kind, const int16_t* levels);

}  // namespace transcoded::h264

#pragma once

// When a video can be made in parts, and what that asks of them.

#include <optional>

#include "codec/plan/plan.h"

namespace transcoded {

bool IsSplittable(const SourceInfo& source, const Plan& plan);

// Of a splittable plan. Unset when parts meet at the source's keyframes, which costs no decoding
// twice; otherwise they meet at multiples of this time.
std::optional<Micros> CutGrid(const Plan& plan);

Micros ShortestPart(const Plan& plan);

// Lowers the bitrate caps so that they hold across the seams.
void TightenCapsForParts(Plan& plan);

}  // namespace transcoded

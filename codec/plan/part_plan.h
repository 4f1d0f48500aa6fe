#pragma once

// When a video can be made in parts, and what that asks of them.

#include <optional>
#include <span>

#include "codec/plan/plan.h"

namespace transcoded::plan {

bool IsSplittable(const SourceInfo& source, const Plan& plan);

// Its parts must be given a TsIndex.
bool NeedsIndexToSplit(const SourceInfo& source);

// These four look only at the plans that are splittable.

// Whether one set of cuts suits every keyframe interval.
bool CanShareCuts(std::span<const Plan> plans);
// Unset when parts meet at the source's keyframes, which costs no decoding twice; otherwise they
// meet at multiples of this time.
std::optional<Micros> CutGrid(std::span<const Plan> plans);
Micros ShortestPart(std::span<const Plan> plans);
// The same for the CUDA encoder, which needs many parts at once to fill a card.
Micros ShortestCudaPart(std::span<const Plan> plans);

// Changes the rate control so that the bitrate caps hold across the seams.
void FitRatesToParts(Plan& plan);

// The rate is so near its cap that the parts can only aim to hold it. The join must check it.
bool CapMayBreakAtSeams(const RateControl& rate);

}  // namespace transcoded::plan

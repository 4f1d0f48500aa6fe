#pragma once

#include <span>
#include <vector>

#include "codec/score/features.h"

namespace transcoded::score {

// The VMAF of each frame of a run, by model 0.6.1. A frame's score depends on the next one's
// motion.
std::vector<double> VmafOf(std::span<const Features> frames);

}  // namespace transcoded::score

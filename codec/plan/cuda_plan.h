#pragma once

// When the encoder on the CUDA cores may be used, as far as that does not depend on the card.

#include <string>

#include "codec/plan/plan.h"

namespace transcoded::plan {

inline constexpr int kMostCudaBFrames = 3;

// Why it may not make the rendition; empty when it may. Unless it was named, it takes only the
// presets at which it compresses as well as x264.
std::string WhyNotCudaEncoder(const EncoderSettings& settings, EncoderChoice choice);

}  // namespace transcoded::plan

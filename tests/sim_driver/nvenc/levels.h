#pragma once

#include "tests/sim_driver/nvenc/bitstream.h"

// Levels, as users of real drivers report them. No NVENC was at hand to measure.

namespace transcoded::sim {

// Refuses a named level that the size, rate, buffer or references pass. Otherwise chooses one, and
// gives a target quality that has no cap the level's.
NVENCSTATUS ApplyLevel(int gpu, EncoderConfig& config);

// A parameter set, or AV1's sequence header, that says the level and tier.
Bytes DeclareLevel(const EncoderConfig& config, const Bytes& unit);

}  // namespace transcoded::sim

#pragma once

#include <vector>

#include "codec/plan/units.h"

namespace transcoded::channel {

inline constexpr size_t kFramesToMeasure = 25;

// The frame rate that a stream's first presentation times show; zero when there is no telling. A
// camera's times jitter, and its headers often state another rate than it sends.
AVRational RateOfTimes(std::vector<int64_t> times, AVRational time_base);

}  // namespace transcoded::channel

#pragma once

#include <string>

#include "transcode/v1/measure.pb.h"

namespace transcoded::cli {

// An SVG of VMAF over time, with the mean and the worst stretches marked.
std::string DrawScoreChart(const transcode::v1::Scores& scores);

}  // namespace transcoded::cli

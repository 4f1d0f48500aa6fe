#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "codec/plan/plan.h"

namespace transcoded::plan {

// The peak of an average bitrate that was given no cap, as in NVIDIA's guide to FFmpeg.
inline constexpr int kPeakOverAverage = 2;

// What one tier of a level allows a stream.
struct Level {
  int tenths = 0;
  bool high_tier = false;
  int64_t max_bitrate = 0;
  int64_t max_buffer_bits = 0;
  int max_references = 0;
  // H.264 also bounds each side, in macroblocks.
  int longest_side = 0;
};

// Those that the pictures, the tuning and any named level leave, lowest first, and Main tier before
// High. The bitrates are not looked at.
std::vector<Level> PossibleLevels(const EncoderSettings& settings);

// Sets a level such as "4.1". Lowers the rates to fit it, and refuses one that the rest pass.
absl::Status ApplyLevel(const std::string& text, EncoderSettings& settings);

// Such as "4.1".
std::string LevelName(int tenths);

}  // namespace transcoded::plan

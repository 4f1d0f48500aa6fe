#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "codec/plan/request.h"

namespace transcoded {

// Parses a level such as "4.1" into tenths, and checks that the pictures fit within it.
absl::StatusOr<int> ParseLevel(const std::string& text, VideoCodec codec, Size size,
                               AVRational frame_rate);

}  // namespace transcoded

#pragma once

#include <string>
#include <vector>

namespace transcoded::build_info {

// Those of "h264", "hevc", "av1" and "vp9" that this program's FFmpeg can encode. It only reads a
// table, so the daemon may ask.
std::vector<std::string> SoftwareCodecs();

}  // namespace transcoded::build_info

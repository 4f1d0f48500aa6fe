#pragma once

#include <string>
#include <vector>

namespace transcoded::build_info {

// "NAME VERSION" for this program, then for its FFmpeg and its Video Codec SDK. It loads no driver,
// so the daemon may ask.
std::vector<std::string> Versions();

}  // namespace transcoded::build_info

#pragma once

#include <optional>
#include <string_view>

namespace transcoded {

// What `run` and `submit` take in place of one of FFmpeg's flags, such as "--quality" for "-crf".
// The flag may have one dash or two. Empty for one that we lack, and unset for one not known here.
std::optional<std::string_view> InPlaceOfFfmpegFlag(std::string_view flag);

}  // namespace transcoded

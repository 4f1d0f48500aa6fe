#pragma once

#include <utf8.h>

#include <string>

namespace transcoded {

// Whether the text may stand in a message's string field. File names need not.
inline bool IsUtf8(const std::string& text) { return utf8::is_valid(text.begin(), text.end()); }

}  // namespace transcoded

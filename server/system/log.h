#pragma once

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace transcoded {

enum class LogLevel { kDebug, kInfo, kWarning, kError };

// The daemon's log, on standard error. Thread-safe.
void SetLogLevel(LogLevel level);

// Writes one line. Control characters are escaped, so that a file's name cannot forge another.
void LogLine(LogLevel level, absl::string_view text);

template <typename... Parts>
void Log(LogLevel level, const Parts&... parts) {
  LogLine(level, absl::StrCat(parts...));
}

}  // namespace transcoded

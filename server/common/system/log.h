#pragma once

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace transcoded {

enum class LogLevel { kDebug, kInfo, kWarning, kError };
enum class LogFormat { kText, kJson };

// The daemon's log, on standard error. Thread-safe.
void SetLogLevel(LogLevel level);
// Only before a second thread starts.
void SetLogFormat(LogFormat format);

// Writes one line. Control characters are escaped, so that a file's name cannot forge another.
void LogLine(LogLevel level, absl::string_view text);

template <typename... Parts>
void Log(LogLevel level, const Parts&... parts) {
  LogLine(level, absl::StrCat(parts...));
}

// While it lives, each line that this thread logs names the job and its client. Scopes nest.
class JobLogScope {
 public:
  explicit JobLogScope(std::string job, std::string client = "");
  JobLogScope(const JobLogScope&) = delete;
  JobLogScope& operator=(const JobLogScope&) = delete;
  ~JobLogScope();

  // The id in this thread's innermost scope, to hand to another thread; empty outside any.
  static std::string CurrentJob();

  const std::string& job() const { return job_; }
  const std::string& client() const { return client_; }

 private:
  std::string job_;
  std::string client_;
  const JobLogScope* outer_;
};

}  // namespace transcoded

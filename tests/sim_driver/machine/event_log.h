#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

// The log named by SIM_LOG. Everything here is thread-safe.

namespace transcoded::sim {

// Names the driver function that this thread is in, for violations and faults.
class CallScope {
 public:
  explicit CallScope(const char* name);
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;
  ~CallScope();

  static const char* Current();

 private:
  const char* outer_;
};

struct LogField {
  LogField(std::string_view name, int64_t value);
  LogField(std::string_view name, std::string_view value);
  std::string json;
};

void LogEvent(std::string_view event, int gpu, std::initializer_list<LogField> fields = {});
void Violation(int gpu, std::string_view rule, std::string_view detail);

// Logs a violation and returns `result`, the error that the caller gets for it.
template <typename Result>
Result Refuse(Result result, int gpu, std::string_view rule, std::string_view detail) {
  Violation(gpu, rule, detail);
  return result;
}

// Logs that the host touched device memory. Safe in a signal handler once OpenLog has run.
void LogHostAccess();
void OpenLog();

std::string SizeText(int64_t width, int64_t height);

}  // namespace transcoded::sim

#include "tests/sim_driver/machine/event_log.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "tests/sim_driver/machine/settings.h"

namespace transcoded::sim {
namespace {

thread_local const char* current_call = "";

int LogFile() {
  static const int file = [] {
    const std::string& path = GetSettings().log_path;
    if (path.empty()) return -1;
    const int opened = open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (opened < 0) Die("cannot open SIM_LOG: " + path);
    return opened;
  }();
  return file;
}

// One write a line, so that lines from several processes never interleave.
void Append(std::string_view line) {
  if (LogFile() >= 0 && write(LogFile(), line.data(), line.size()) < 0) std::perror("SIM_LOG");
}

}  // namespace

CallScope::CallScope(const char* name) : outer_(std::exchange(current_call, name)) {}
CallScope::~CallScope() { current_call = outer_; }
const char* CallScope::Current() { return current_call; }

LogField::LogField(std::string_view name, int64_t value) {
  json.append(", \"").append(name).append("\": ").append(std::to_string(value));
}

LogField::LogField(std::string_view name, std::string_view value) {
  json.append(", \"").append(name).append("\": \"");
  for (const char c : value) json += c < ' ' || c > '~' || c == '"' || c == '\\' ? '?' : c;
  json += '"';
}

void LogEvent(std::string_view event, int gpu, std::initializer_list<LogField> fields) {
  std::string line = "{\"event\": \"";
  line.append(event).append("\"");
  line += LogField("gpu", gpu).json + LogField("pid", getpid()).json;
  for (const LogField& field : fields) line += field.json;
  Append(line + "}\n");
}

void Violation(int gpu, std::string_view rule, std::string_view detail) {
  LogEvent("violation", gpu, {{"rule", rule}, {"call", current_call}, {"detail", detail}});
  std::fprintf(stderr, "simulated driver: %s in %s: %s\n", std::string(rule).c_str(), current_call,
               std::string(detail).c_str());
}

void LogHostAccess() {
  char line[200];
  const int size = std::snprintf(line, sizeof line,
                                 R"({"event": "violation", "gpu": -1, "pid": %d, )"
                                 R"("rule": "host_access", "call": "", )"
                                 R"("detail": "the host dereferenced a device pointer"})"
                                 "\n",
                                 getpid());
  Append({line, static_cast<size_t>(size)});
}

void OpenLog() { LogFile(); }

std::string SizeText(int64_t width, int64_t height) {
  return std::to_string(width).append("x").append(std::to_string(height));
}

}  // namespace transcoded::sim

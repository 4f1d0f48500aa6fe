#include "server/common/system/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <memory>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"

namespace transcoded {
namespace {

LogFormat log_format = LogFormat::kText;
thread_local const JobLogScope* innermost_scope = nullptr;

spdlog::logger& Logger() {
  static spdlog::logger logger("", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  return logger;
}

spdlog::level::level_enum ToSpdlog(LogLevel level) {
  constexpr std::array kLevels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                  spdlog::level::err};
  return kLevels.at(static_cast<size_t>(level));
}

std::string Field(absl::string_view name, absl::string_view value) {
  if (value.empty()) return "";
  if (log_format == LogFormat::kText) return absl::StrCat("[", name, "=", value, "] ");
  return absl::StrCat(",\"", name, "\":",
                      nlohmann::json(std::string(value))
                          .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

}  // namespace

void SetLogLevel(LogLevel level) { Logger().set_level(ToSpdlog(level)); }

void SetLogFormat(LogFormat format) {
  log_format = format;
  if (format == LogFormat::kText) return;
  Logger().set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l"%v})",
                       spdlog::pattern_time_type::utc);
}

void LogLine(LogLevel level, absl::string_view text) {
  if (!Logger().should_log(ToSpdlog(level))) return;
  std::string line;
  if (const JobLogScope* scope = innermost_scope) {
    line = Field("job", scope->job()) + Field("client", scope->client());
  }
  if (log_format == LogFormat::kJson) {
    line += Field("message", text);
  } else {
    line = absl::StrReplaceAll(absl::Utf8SafeCHexEscape(absl::StrCat(line, text)),
                               {{"\\'", "'"}, {"\\\"", "\""}});
  }
  Logger().log(ToSpdlog(level), spdlog::string_view_t(line));
}

JobLogScope::JobLogScope(std::string job, std::string client)
    : job_(std::move(job)),
      client_(std::move(client)),
      outer_(std::exchange(innermost_scope, this)) {}

JobLogScope::~JobLogScope() { innermost_scope = outer_; }

std::string JobLogScope::CurrentJob() {
  return innermost_scope != nullptr ? innermost_scope->job() : "";
}

}  // namespace transcoded

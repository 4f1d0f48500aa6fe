#include "server/daemon/api/grpc_log.h"

#include "server/common/system/log.h"

#ifdef TRANSCODED_GRPC_LOGS_THROUGH_ABSEIL

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink_registry.h"

namespace transcoded::api {
namespace {

class GrpcLogSink final : public absl::LogSink {
 public:
  void Send(const absl::LogEntry& line) override {
    Log(line.log_severity() >= absl::LogSeverity::kError ? LogLevel::kError : LogLevel::kDebug,
        "gRPC: ", line.text_message());
  }
};

}  // namespace

void RedirectGrpcLog() {
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kInfinity);
  // Never destroyed: gRPC's threads may log until the process ends.
  absl::AddLogSink(new GrpcLogSink);
}

}  // namespace transcoded::api

#else

#include <grpc/support/log.h>

namespace transcoded::api {

void RedirectGrpcLog() {
  gpr_set_log_function([](gpr_log_func_args* line) {
    Log(line->severity == GPR_LOG_SEVERITY_ERROR ? LogLevel::kError : LogLevel::kDebug,
        "gRPC: ", line->message);
  });
}

}  // namespace transcoded::api

#endif

#include "client/cli/doctor.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "client/cli/commands.h"
#include "client/cli/json.h"
#include "client/cli/text.h"
#include "client/output.h"

namespace transcoded::cli {
namespace {

using transcode::v1::Finding;

// For the reader of a pipe.
constexpr absl::Duration kLongestWrite = absl::Minutes(1);

const char* Verdict(const Finding& finding) {
  if (finding.severity() == Finding::SEVERITY_OK) return "ok";
  return finding.severity() == Finding::SEVERITY_WARNING ? "warning" : "FAILED";
}

std::string Describe(const transcode::v1::CheckDevicesResponse& report) {
  std::string text;
  for (const Finding& finding : report.findings()) {
    absl::StrAppendFormat(&text, "%-8s %-9s %-8s %s\n",
                          finding.device().empty() ? "machine" : Printable(finding.device()),
                          Printable(finding.check()), Verdict(finding),
                          Printable(finding.detail()));
    if (!finding.remedy().empty()) {
      absl::StrAppendFormat(&text, "%-18s %-8s %s\n", "", "remedy", Printable(finding.remedy()));
    }
  }
  for (const transcode::v1::EncoderSpeed& speed : report.speeds()) {
    absl::StrAppendFormat(&text, "%-8s %-9s %-8s %s at %s: %.0f frames/s of 1080p\n",
                          Printable(speed.device()), "speed", "", Printable(speed.codec()),
                          Printable(speed.preset()), speed.frames_per_second());
  }
  return text;
}

absl::StatusOr<transcode::v1::CheckDevicesResponse> WriteReport(const std::string& path,
                                                                const Client& client,
                                                                const CallOptions& options) {
  // First, so that a bad path is not found only after the tests.
  const Location location =
      path == "-" ? Location(Descriptor{STDOUT_FILENO}) : Location(std::filesystem::path(path));
  ASSIGN_OR_RETURN(const std::unique_ptr<Output> file,
                   Output::Open(location, [](const Location&) { return false; }));
  RETURN_IF_ERROR(file->CheckWritable());
  ASSIGN_OR_RETURN(transcode::v1::CheckDevicesResponse report, client.BenchmarkDevices(options));
  ASSIGN_OR_RETURN(const Waiter waiter, Waiter::Create(absl::Now() + kLongestWrite));
  RETURN_IF_ERROR(file->Write(file->name(), ToJson(report), waiter));
  std::vector<std::filesystem::path> targets;
  RETURN_IF_ERROR(file->Stage(targets));
  RETURN_IF_ERROR(file->Publish());
  return report;
}

}  // namespace

absl::Status RunDoctor(const Command& command, const Client& client, const CallOptions& options) {
  ASSIGN_OR_RETURN(const transcode::v1::CheckDevicesResponse report,
                   command.output.empty() ? client.CheckDevices(options)
                                          : WriteReport(command.output, client, options));
  const std::string written =
      command.output.empty() ? "" : absl::StrCat("wrote ", Printable(command.output), "\n");
  if (command.output != "-") {
    RETURN_IF_ERROR(
        PrintOutcome(command, command.json ? ToJson(report) : Describe(report) + written));
  }
  if (report.healthy()) return absl::OkStatus();
  const auto failed = std::count_if(
      report.findings().begin(), report.findings().end(),
      [](const Finding& finding) { return finding.severity() == Finding::SEVERITY_FAILURE; });
  return Error(kUnhealthy, absl::StrCat(failed, failed == 1 ? " check" : " checks", " failed"));
}

}  // namespace transcoded::cli

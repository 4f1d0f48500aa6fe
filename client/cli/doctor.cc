#include "client/cli/doctor.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "client/cli/commands.h"
#include "client/cli/json.h"
#include "client/cli/text.h"

namespace transcoded {
namespace {

using transcode::v1::Finding;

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
  return text;
}

}  // namespace

absl::Status RunDoctor(const Command& command, const Client& client, const CallOptions& options) {
  ASSIGN_OR_RETURN(const transcode::v1::CheckDevicesResponse report, client.CheckDevices(options));
  RETURN_IF_ERROR(PrintOutcome(command, command.json ? ToJson(report) : Describe(report)));
  if (report.healthy()) return absl::OkStatus();
  const auto failed = std::count_if(
      report.findings().begin(), report.findings().end(),
      [](const Finding& finding) { return finding.severity() == Finding::SEVERITY_FAILURE; });
  return Error(kUnhealthy, absl::StrCat(failed, failed == 1 ? " check" : " checks", " failed"));
}

}  // namespace transcoded

#include "server/monitor/doctor.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/system_error.h"
#include "server/fleet/fleet.h"
#include "server/fleet/worker.h"

namespace transcoded {
namespace {

using transcode::v1::CheckDevicesResponse;
using transcode::v1::Device;
using transcode::v1::Finding;

void Add(CheckDevicesResponse& report, const std::string& device, const char* check,
         Finding::Severity severity, const std::string& detail, const char* remedy) {
  Finding& finding = *report.add_findings();
  finding.set_device(device);
  finding.set_check(check);
  finding.set_severity(severity);
  finding.set_detail(detail);
  finding.set_remedy(remedy);
}

// `gpu` is empty for the check of the driver.
absl::Status Examine(const FleetOptions& options, const Device& gpu, bool count_sessions,
                     const std::function<absl::Status()>& interruption,
                     CheckDevicesResponse& report) {
  constexpr int kTickMilliseconds = 100;
  wire::Command command;
  command.mutable_check_gpu()->set_gpu_uuid(gpu.uuid());
  command.mutable_check_gpu()->set_count_sessions(count_sessions);
  Reaper reaper;
  // It never says that it is ready, so each finding has the time that a start has.
  Worker worker(options, reaper, std::move(command), SteadyNow());
  while (!worker.loss()) {
    RETURN_IF_ERROR(interruption());
    pollfd ready = worker.interest();
    if (poll(&ready, 1, kTickMilliseconds) < 0 && errno != EINTR) {
      return SystemError(kInternal, "cannot wait for a worker");
    }
    for (const wire::Event& event : worker.Poll(SteadyNow())) {
      if (event.has_done()) return absl::OkStatus();
      (*report.add_findings() = event.finding()).set_device(gpu.id());
    }
  }
  Add(report, gpu.id(), "worker", Finding::SEVERITY_FAILURE,
      absl::StrCat("the test did not finish: ", worker.loss()->status.message()),
      "The driver hung or crashed. Look for Xid lines in dmesg, and reset the card or reboot.");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<CheckDevicesResponse> RunChecks(const Fleet& fleet,
                                               const std::function<absl::Status()>& interruption) {
  CheckDevicesResponse report;
  RETURN_IF_ERROR(Examine(fleet.options(), {}, false, interruption, report));
  const std::vector<Device> devices = fleet.ListDevices();
  if (devices.size() == 1 && report.findings(0).severity() == Finding::SEVERITY_OK) {
    Add(report, "", "gpus", Finding::SEVERITY_WARNING, devices[0].detail(),
        "Restart the daemon, without --gpus none.");
  }
  // Counting takes every session for a moment, which a running job might miss.
  const bool idle = std::all_of(devices.begin(), devices.end(),
                                [](const Device& device) { return device.running_tasks() == 0; });
  for (const Device& device : devices) {
    if (device.uuid().empty()) continue;
    RETURN_IF_ERROR(Examine(fleet.options(), device, idle, interruption, report));
    if (device.state() == Device::QUARANTINED) {
      Add(report, device.id(), "state", Finding::SEVERITY_WARNING,
          "the daemon has quarantined it: " + device.detail(),
          "It returns to service by itself, once it passes a self-test.");
    }
  }
  report.set_healthy(std::none_of(
      report.findings().begin(), report.findings().end(),
      [](const Finding& finding) { return finding.severity() == Finding::SEVERITY_FAILURE; }));
  return report;
}

}  // namespace transcoded

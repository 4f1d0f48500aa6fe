#include "server/daemon/monitor/doctor.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "base/system_error.h"
#include "server/common/build_info/versions.h"
#include "server/daemon/fleet/fleet.h"

namespace transcoded::monitor {
namespace {

namespace wire = transcode::worker;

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

// `id` is empty for the check of the driver.
absl::Status RunSelfTest(fleet::Fleet& fleet, const std::string& id, const wire::CheckGpu& request,
                         const std::function<absl::Status()>& interruption,
                         CheckDevicesResponse& report) {
  constexpr int kTickMilliseconds = 100;
  fleet::Reaper reaper;
  ASSIGN_OR_RETURN(const std::optional<schedule::DeviceIndex> device, fleet.FindDevice(id));
  fleet::SelfTestRun self_test(fleet.options(), reaper, request, SteadyNow());
  while (true) {
    const bool ended = self_test.Poll(SteadyNow());
    if (device) fleet.Record(*device, self_test.TakeVerdicts());
    if (ended) break;
    RETURN_IF_ERROR(interruption());
    pollfd ready = self_test.interest();
    if (poll(&ready, 1, kTickMilliseconds) < 0 && errno != EINTR) {
      return SystemError(kInternal, "cannot wait for a worker");
    }
  }
  const fleet::SelfTestRun::Result& result = self_test.result();
  for (const Finding& finding : result.findings) (*report.add_findings() = finding).set_device(id);
  for (const auto& speed : result.speeds) (*report.add_speeds() = speed).set_device(id);
  if (!result.loss.ok()) {
    Add(report, id, "worker", Finding::SEVERITY_FAILURE,
        absl::StrCat("the test did not finish: ", result.loss.message()),
        "The driver hung or crashed. Look for Xid lines in dmesg, and reset the card or reboot.");
  }
  if (device) fleet.OnSelfTested(*device, result);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<CheckDevicesResponse> RunChecks(fleet::Fleet& fleet,
                                               const transcode::v1::CheckDevicesRequest& request,
                                               const std::function<absl::Status()>& interruption) {
  const auto suspension = fleet.SuspendSelfTests();
  CheckDevicesResponse report;
  report.set_version(absl::StrJoin(build_info::Versions(), ", "));
  RETURN_IF_ERROR(RunSelfTest(fleet, "", {}, interruption, report));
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
    wire::CheckGpu check;
    check.set_gpu_uuid(device.uuid());
    check.set_count_sessions(idle);
    check.set_benchmark(request.benchmark());
    RETURN_IF_ERROR(RunSelfTest(fleet, device.id(), check, interruption, report));
    if (device.state() == Device::QUARANTINED) {
      Add(report, device.id(), "state", Finding::SEVERITY_WARNING,
          "the daemon has quarantined it: " + device.detail(),
          "It returns to service by itself, once it passes a self-test.");
    }
  }
  for (const Device& device : fleet.ListDevices()) *report.add_devices() = device;
  report.set_healthy(std::none_of(
      report.findings().begin(), report.findings().end(),
      [](const Finding& finding) { return finding.severity() == Finding::SEVERITY_FAILURE; }));
  return report;
}

}  // namespace transcoded::monitor

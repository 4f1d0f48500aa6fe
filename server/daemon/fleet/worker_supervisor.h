#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "server/daemon/fleet/card_failure.h"
#include "server/daemon/fleet/device_health.h"
#include "server/daemon/fleet/options.h"
#include "server/daemon/fleet/self_test_run.h"
#include "server/daemon/fleet/worker.h"
#include "server/daemon/schedule/load.h"

namespace transcoded::fleet {

// A device's standing worker: starts it, replaces it, and keeps the device out while it keeps
// failing. Not thread-safe.
class WorkerSupervisor {
 public:
  // Without `gpu` it is a CPU worker.
  WorkerSupervisor(const FleetOptions& options, Reaper& reaper, std::optional<Gpu> gpu);

  bool NeedsWorker(Seconds now) const { return !worker_ && now >= start_at_; }
  void StartWorker(Seconds now);

  void OnReady(const wire::Ready& ready);
  void OnHeartbeat(const wire::Heartbeat& heartbeat);
  void OnTaskSucceeded();
  void OnDeviceError(uint64_t task, const absl::Status& error);
  void OnDriverFault(const wire::DriverFault& fault);

  // What a self-test has still to find out.
  wire::CheckGpu SelfTestRequest() const;
  // Switches off what has failed, and on what has passed.
  void Record(const wire::Verdicts& found);
  void OnSelfTested(const SelfTestRun::Result& result);

  // Disposes of a worker that reports a loss, and plans the next.
  void OnLoss(Seconds now);

  void ForgiveWorkerLoss() { health_.ForgiveWorkerLoss(); }
  void SetDraining(bool draining) { draining_ = draining; }

  Worker* worker() const { return worker_.get(); }  // Null between workers.
  const std::optional<Gpu>& gpu() const { return gpu_; }
  const std::string& id() const { return info_.id(); }
  bool draining() const { return draining_; }
  bool self_tested() const { return info_.self_tested(); }
  bool encoder_pending() const { return encoder_pending_; }
  const wire::Verdicts& verdicts() const { return verdicts_; }
  // Counts the changes to those.
  int verdicts_version() const { return verdicts_version_; }
  // By CardFailure's feature, when it was found.
  const std::map<std::string, Seconds>& failures() const { return failures_; }
  bool WholeCardFailedSince(Seconds steady_time) const;
  int idle_sessions() const { return idle_sessions_; }
  schedule::Availability availability() const;

  // Completes "gpu:N ...", for a device that is not serving.
  std::string Condition() const;

  // What the worker said that the device lacks; may be empty.
  const std::string& lacks() const { return lacks_; }
  // Names the features that are, and is empty when none is.
  std::string SwitchedOff() const;

  transcode::v1::Device Describe(int running_tasks) const;

 private:
  const FleetOptions& options_;
  Reaper& reaper_;
  std::optional<Gpu> gpu_;
  DeviceHealth health_;
  std::unique_ptr<Worker> worker_;
  transcode::v1::Device info_;  // The fields that need no working out.
  wire::Verdicts verdicts_;
  // Those that a self-test need not reach again.
  wire::Verdicts settled_;
  int verdicts_version_ = 0;
  std::map<std::string, Seconds> failures_;
  std::string lacks_;
  std::string last_failure_;
  Seconds start_at_ = schedule::kLongAgo;
  int idle_sessions_ = 0;
  bool announced_ = false;  // The worker's first `ready` has been logged.
  bool encoder_pending_ = false;
  bool keeps_refusing_ = false;
  bool quarantined_ = false;
  bool draining_ = false;
};

}  // namespace transcoded::fleet

#pragma once

#include <deque>
#include <optional>
#include <string>

#include "server/daemon/fleet/discovery.h"
#include "server/daemon/fleet/explain.h"
#include "server/daemon/fleet/self_tests.h"
#include "server/daemon/fleet/worker_supervisor.h"

namespace transcoded::fleet {

// The machine's devices, each with its supervisor. It starts their workers, and tells the scheduler
// which of them serve. No call blocks. Not thread-safe.
class DevicePool {
 public:
  // Begins with the CPU alone. All three must outlive it.
  DevicePool(const FleetOptions& options, Reaper& reaper, schedule::Scheduler& scheduler);

  void AddGpus(const GpuChoice& choice);
  void StartWorkers(Seconds now);
  // `device` is unset for the inspector.
  void OnReady(std::optional<schedule::DeviceIndex> device, const wire::Ready& ready);
  void Drain(schedule::DeviceIndex device, bool draining);
  transcode::v1::Device Describe(schedule::DeviceIndex device) const;

  WorkerSupervisor& operator[](schedule::DeviceIndex device) { return supervisors_[device]; }
  const WorkerSupervisor& operator[](schedule::DeviceIndex device) const {
    return supervisors_[device];
  }
  const std::deque<WorkerSupervisor>& supervisors() const { return supervisors_; }
  // Inspections have a worker to themselves, so a file that kills it on sight costs no task.
  WorkerSupervisor& inspector() { return inspector_; }
  const WorkerSupervisor& inspector() const { return inspector_; }
  SelfTests& self_tests() { return self_tests_; }
  const SelfTests& self_tests() const { return self_tests_; }

  bool knows_gpus() const { return knows_gpus_; }
  // Rises when a device appears, describes itself, or enters or leaves service.
  uint64_t changes() const { return changes_; }
  Explainer explainer() const {
    return {supervisors_, scheduler_.machine(), why_no_gpu_, knows_gpus_};
  }

 private:
  void SyncAvailability();

  const FleetOptions& options_;
  Reaper& reaper_;
  schedule::Scheduler& scheduler_;
  std::deque<WorkerSupervisor> supervisors_;  // By DeviceIndex.
  WorkerSupervisor inspector_;
  SelfTests self_tests_;
  bool knows_gpus_ = false;
  uint64_t changes_ = 0;
  std::string why_no_gpu_ = "none has been looked for";
  const WorkerSupervisor* starting_gpu_ = nullptr;
  Seconds next_gpu_start_ = 0;
};

}  // namespace transcoded::fleet

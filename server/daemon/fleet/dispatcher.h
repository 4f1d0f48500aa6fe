#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "server/daemon/fleet/attempt.h"
#include "server/daemon/fleet/discovery.h"
#include "server/daemon/fleet/explain.h"
#include "server/daemon/fleet/inspection_queue.h"
#include "server/daemon/fleet/memory_watch.h"
#include "server/daemon/fleet/self_tests.h"
#include "server/daemon/fleet/stall_detector.h"
#include "server/daemon/fleet/statistics.h"
#include "server/daemon/fleet/worker_supervisor.h"
#include "server/daemon/schedule/scheduler.h"
#include "server/daemon/schedule/spread.h"

namespace transcoded {

// Moves each attempt from the queue to a worker and on to its outcome. No call blocks. Not
// thread-safe: Fleet wraps it in a lock and a thread.
class Dispatcher {
 public:
  explicit Dispatcher(FleetOptions options);

  void AddGpus(const GpuChoice& choice);
  bool knows_gpus() const { return knows_gpus_; }
  // Rises when a device appears, describes itself, or enters or leaves service.
  uint64_t device_changes() const { return device_changes_; }

  // Returns the attempt's id.
  uint64_t Submit(AttemptRequest request, std::shared_ptr<SharedAttemptState> shared_state);
  void Cancel(uint64_t id);
  void RenewUrl(uint64_t id, const std::string& url);

  // Does all that is due. Only this starts processes.
  void Step();
  std::vector<pollfd> Interests() const;

  absl::StatusOr<std::optional<ExplainedPlacement>> Preview(const Demand& demand);
  absl::StatusOr<std::optional<Split>> PlanSplit(const Demand& demand, int max_parts);
  absl::StatusOr<std::vector<RenditionGroup>> SpreadLive(const Demand& demand) const;
  transcode::v1::Device Describe(DeviceIndex device) const;
  FleetStatistics Statistics() const;
  std::set<std::string> StalledJobs() const;
  void Drain(DeviceIndex device, bool draining);
  void ForgiveWorkerLoss(DeviceIndex device) { supervisors_[device].ForgiveWorkerLoss(); }
  void Record(DeviceIndex device, const wire::Verdicts& found) {
    supervisors_[device].Record(found);
  }
  void OnSelfTested(DeviceIndex device, const SelfTestRun::Result& result) {
    supervisors_[device].OnSelfTested(result);
  }
  SelfTests& self_tests() { return self_tests_; }

  const std::deque<WorkerSupervisor>& supervisors() const { return supervisors_; }
  size_t queued() const { return waiting_tasks_.size() + waiting_inspections_.size(); }

 private:
  struct Attempt {
    AttemptRequest request;
    std::shared_ptr<SharedAttemptState> shared_state;
    std::string job;  // Its id in the log.
    Seconds submitted = 0;
    int64_t counted_frames = 0;
    StallDetector input;
    bool stopping = false;       // It has been cancelled because it is preempted.
    std::optional<Lease> lease;  // Held until the worker lets go, even after a cancel.
    std::unique_ptr<Worker> own_worker;
    Seconds own_worker_since = 0;  // By SteadyNow.
    int verdicts_version = 0;      // The sum over its GPUs, when its own worker was last told.
    Worker* worker = nullptr;      // Its own or a supervisor's; null while it waits.
  };

  void AdvanceClock();
  void PollSharedWorker(WorkerSupervisor& supervisor, std::optional<DeviceIndex> device);
  void PollOwnWorkers();
  void TellOwnWorkersOfVerdicts();
  void StartWorkers();
  void StartInspections(bool solo);
  InspectionQueue& inspections(bool solo) { return solo ? solo_inspections_ : shared_inspections_; }
  void StartTasks();
  void StopPreempted();
  void Launch(Attempt& attempt, WorkerSupervisor& supervisor, const WorkerSupervisor* decoder);
  void Assign(Attempt& attempt);
  void OnProgress(const Worker& worker, const wire::Heartbeat& heartbeat);
  void OnWantsUrl(const Worker& worker, uint64_t id);
  void OnDone(const Worker& worker, const wire::Event& event);
  void OnDriverFault(DeviceIndex device, const wire::DriverFault& fault);
  void OnLoss(Worker& worker);
  void RecordOutcome(Attempt& attempt, AttemptOutcome& outcome);
  void Finish(uint64_t id, AttemptOutcome outcome);
  void CountFrames(Attempt& attempt, int64_t frames);
  void CountEnd(Attempt& attempt, const AttemptOutcome& outcome);
  void SyncAvailability();
  void MakeWayForLive();
  Explainer explainer() const {
    return {supervisors_, scheduler_.machine(), why_no_gpu_, knows_gpus_};
  }

  const FleetOptions options_;
  Seconds now_ = 0;
  Seconds last_reading_;
  Reaper reaper_;
  Scheduler scheduler_;
  std::deque<WorkerSupervisor> supervisors_;  // By DeviceIndex.
  // Inspections have a worker to themselves, so a file that kills it on sight costs no task.
  WorkerSupervisor inspector_;
  SelfTests self_tests_;
  MemoryWatch memory_;
  bool knows_gpus_ = false;
  uint64_t device_changes_ = 0;
  std::string why_no_gpu_ = "none has been looked for";
  const WorkerSupervisor* starting_gpu_ = nullptr;
  Seconds next_gpu_start_ = 0;
  Seconds next_demotion_ = 0;

  FleetStatistics counts_;  // Statistics() adds the present state.
  uint64_t last_id_ = 0;
  std::map<uint64_t, Attempt> attempts_;
  std::map<TaskId, uint64_t> waiting_tasks_;
  std::map<TaskId, uint64_t> waiting_inspections_;
  InspectionQueue shared_inspections_;
  InspectionQueue solo_inspections_;  // Those that need a worker of their own.
};

}  // namespace transcoded

#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "server/daemon/fleet/attempt.h"
#include "server/daemon/fleet/device_pool.h"
#include "server/daemon/fleet/inspection_queue.h"
#include "server/daemon/fleet/memory_watch.h"
#include "server/daemon/fleet/stall_detector.h"
#include "server/daemon/fleet/statistics.h"
#include "server/daemon/schedule/scheduler.h"

namespace transcoded::fleet {

// Moves each attempt from the queue to a worker and on to its outcome. No call blocks. Not
// thread-safe: Fleet wraps it in a lock and a thread.
class Dispatcher {
 public:
  explicit Dispatcher(FleetOptions options);

  void AddGpus(const GpuChoice& choice);

  // Returns the attempt's id.
  uint64_t Submit(AttemptRequest request, std::shared_ptr<SharedAttemptState> shared_state);
  void Cancel(uint64_t id);
  void RenewUrl(uint64_t id, const std::string& url);

  // Does all that is due. Only this starts processes.
  void Step();
  std::vector<pollfd> Interests() const;

  FleetStatistics Statistics() const;
  std::set<std::string> StalledJobs() const;

  DevicePool& devices() { return devices_; }
  schedule::Scheduler& scheduler() { return scheduler_; }
  Seconds now() const { return now_; }
  const std::deque<WorkerSupervisor>& supervisors() const { return devices_.supervisors(); }
  size_t queued() const { return waiting_tasks_.size() + waiting_inspections_.size(); }

 private:
  struct Attempt {
    AttemptRequest request;
    std::shared_ptr<SharedAttemptState> shared_state;
    std::string job;  // Its id in the log.
    Seconds submitted = 0;
    int64_t counted_frames = 0;
    StallDetector input;
    bool stopping = false;                 // It has been cancelled because it is preempted.
    std::optional<schedule::Lease> lease;  // Held until the worker lets go, even after a cancel.
    std::unique_ptr<Worker> own_worker;
    Seconds own_worker_since = 0;  // By SteadyNow.
    int verdicts_version = 0;      // The sum over its GPUs, when its own worker was last told.
    Worker* worker = nullptr;      // Its own or a supervisor's; null while it waits.
  };

  void AdvanceClock();
  void PollSharedWorker(WorkerSupervisor& supervisor, std::optional<schedule::DeviceIndex> device);
  void PollOwnWorkers();
  void TellOwnWorkersOfVerdicts();
  void StartInspections(bool solo);
  InspectionQueue& inspections(bool solo) { return solo ? solo_inspections_ : shared_inspections_; }
  void StartTasks();
  void StopPreempted();
  void Launch(Attempt& attempt, WorkerSupervisor& supervisor, const WorkerSupervisor* decoder);
  void Assign(Attempt& attempt);
  void OnProgress(const Worker& worker, const wire::Heartbeat& heartbeat);
  void OnWantsUrl(const Worker& worker, uint64_t id);
  void OnDone(const Worker& worker, const wire::Event& event);
  void OnDriverFault(schedule::DeviceIndex device, const wire::DriverFault& fault);
  void OnLoss(Worker& worker);
  void RecordOutcome(Attempt& attempt, AttemptOutcome& outcome);
  void Finish(uint64_t id, AttemptOutcome outcome);
  void CountFrames(Attempt& attempt, int64_t frames);
  void CountEnd(Attempt& attempt, const AttemptOutcome& outcome);
  void MakeWayForLive();

  const FleetOptions options_;
  Seconds now_ = 0;
  Seconds last_reading_;
  Reaper reaper_;
  schedule::Scheduler scheduler_;
  DevicePool devices_;
  MemoryWatch memory_;
  Seconds next_demotion_ = 0;

  FleetStatistics counts_;  // Statistics() adds the present state.
  uint64_t last_id_ = 0;
  std::map<uint64_t, Attempt> attempts_;
  std::map<schedule::TaskId, uint64_t> waiting_tasks_;
  std::map<schedule::TaskId, uint64_t> waiting_inspections_;
  InspectionQueue shared_inspections_;
  InspectionQueue solo_inspections_;  // Those that need a worker of their own.
};

}  // namespace transcoded::fleet

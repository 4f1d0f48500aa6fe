#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "server/daemon/fleet/attempt.h"
#include "server/daemon/fleet/card_failure.h"
#include "server/daemon/fleet/discovery.h"
#include "server/daemon/fleet/drain_record.h"
#include "server/daemon/fleet/options.h"
#include "server/daemon/fleet/self_test_run.h"
#include "server/daemon/schedule/spread.h"

namespace transcoded::fleet {

class Dispatcher;
class Fleet;
struct FleetStatistics;

// A job's hold on an attempt. Dropping it cancels the attempt, without waiting for the worker.
class Submission {
 public:
  AttemptState Read() const { return shared_state_->Read(); }
  // Answers `wants_url`.
  void RenewUrl(const std::string& url) const;

 private:
  friend class Fleet;
  struct Canceller {
    uint64_t id;
    void operator()(Fleet* fleet) const;
  };

  Submission(Fleet* fleet, uint64_t id, std::shared_ptr<SharedAttemptState> shared_state)
      : fleet_(fleet, Canceller{id}), shared_state_(std::move(shared_state)) {}

  std::unique_ptr<Fleet, Canceller> fleet_;
  std::shared_ptr<SharedAttemptState> shared_state_;
};

// The devices and their workers, supervised from one thread. Thread-safe, and no call waits for a
// worker. It must outlive its submissions.
class Fleet {
 public:
  // Starts the CPU's workers.
  static absl::StatusOr<std::unique_ptr<Fleet>> Start(const FleetOptions& options);

  Fleet(const FleetOptions& options, std::shared_ptr<system::Waker> waker);

  // Stops every worker.
  ~Fleet();

  // Call it once: before the first submission, or after DeferGpus has woken `on_demand`.
  void AddGpus(const GpuChoice& choice);

  // Leaves CUDA alone until a job comes that repays its start. Call it before the first submission.
  void DeferGpus(std::shared_ptr<system::Waker> on_demand);
  // Asks for deferred GPUs if they are worth it, as they are for any live stream. While it returns
  // false, the work should wait for them: the CPU is ready long before, and would be given it.
  bool StartGpusFor(const schedule::Demand& demand);

  // Wakes `waker` once, when a device next appears, starts or stops. To miss no change, call this
  // before asking what depends on one.
  void WakeOnDeviceChange(const std::shared_ptr<system::Waker>& waker);

  // Unset for "auto" and for an empty name.
  absl::StatusOr<std::optional<schedule::DeviceIndex>> FindDevice(const std::string& name) const;

  schedule::TaskId NewTaskId() { return ++last_task_; }

  // Asked once, of a new job: one that has been admitted is not turned away later.
  absl::Status CheckQueueNotFull() const;

  Submission Submit(AttemptRequest request);

  // Where a task would run. Unset while that depends on a device that is starting.
  absl::StatusOr<std::optional<ExplainedPlacement>> Preview(const schedule::Demand& demand);

  // How to split a job as things stand. Unset while that depends on a device that is starting.
  absl::StatusOr<std::optional<schedule::PartLayout>> LayOutParts(const schedule::Demand& demand,
                                                                  int max_parts);

  // How to divide a live channel's video. Empty while that depends on a device that is starting.
  absl::StatusOr<std::vector<schedule::RenditionGroup>> SpreadLive(const schedule::Demand& demand);

  const FleetOptions& options() const { return options_; }

  // "cpu" or "gpu:N".
  std::string DeviceId(schedule::DeviceIndex device) const;

  // Clears a device of one lost worker, which an input has turned out to have caused.
  void ForgiveWorkerLoss(schedule::DeviceIndex device);

  // For `doctor`: keeps the background self-tests out of its way while the result lives, and takes
  // what it finds of a GPU in their place.
  struct SelfTestResumer {
    void operator()(Fleet* fleet) const;
  };
  std::unique_ptr<Fleet, SelfTestResumer> SuspendSelfTests();
  void Record(schedule::DeviceIndex device, const wire::Verdicts& found);
  void OnSelfTested(schedule::DeviceIndex device, const SelfTestRun::Result& result);

  // All since the daemon started, even those that have been mended.
  std::vector<CardFailure> Failures() const;

  std::vector<transcode::v1::Device> ListDevices() const;
  FleetStatistics Statistics() const;
  // The ids of the jobs that have a task or an inspection which is waiting for the network,
  // or for room that live streams or stalled tasks hold.
  std::set<std::string> StalledJobs() const;
  // It waits for the disk.
  absl::StatusOr<transcode::v1::Device> Drain(const std::string& name, bool undo);

 private:
  friend class Submission;

  void Supervise();
  void WakeDeviceWaiters() REQUIRES(mutex_);

  const FleetOptions options_;
  const std::shared_ptr<system::Waker> waker_;
  std::atomic<schedule::TaskId> last_task_ = 0;
  std::atomic<bool> stopping_ = false;
  const DrainRecord drained_{options_.drained_folder};
  Mutex drain_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);  // Keeps the record in step with the devices.
  mutable Mutex mutex_;
  std::unique_ptr<Dispatcher> dispatcher_ GUARDED_BY(mutex_) ABSL_PT_GUARDED_BY(mutex_);
  std::shared_ptr<system::Waker> on_gpu_demand_
      GUARDED_BY(mutex_);  // Null unless GPUs were deferred.
  std::set<std::weak_ptr<system::Waker>, std::owner_less<>> device_waiters_ GUARDED_BY(mutex_);
  uint64_t device_changes_ GUARDED_BY(mutex_) = 0;  // Those that they have been told of.
  std::thread supervisor_;
};

}  // namespace transcoded::fleet

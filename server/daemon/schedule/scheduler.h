#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/daemon/schedule/load.h"
#include "server/daemon/schedule/placer.h"
#include "server/daemon/schedule/split.h"
#include "server/daemon/schedule/task_queue.h"

namespace transcoded::schedule {

struct Placement {
  DeviceIndex device = kCpuDevice;
  DeviceIndex decode_device = kCpuDevice;
  Route route;
  int cpu_threads = 1;
  Seconds estimated_time = 0;
  int candidates = 0;  // The devices that could have taken it.
  bool must_wait = false;
};

// What a GPU's worker last saw. The fractions cover the whole card, other programs included.
struct CardReading {
  int64_t free_memory_bytes = 0;
  double decoder_busy = 0;
  double encoder_busy = 0;
};

class Scheduler;

// A task's hold on engine time, sessions and memory, released by its destructor. It must not
// outlive its scheduler, and shares its thread safety.
class Lease {
 public:
  const Placement& placement() const { return placement_; }
  int64_t host_bytes() const;

  // Whether Dispatch wants the task stopped, because another needs its sessions or its memory.
  bool preempted() const;
  // For a live task that was refused sessions: whether batch tasks hold any.
  bool CanTakeSessions() const;

  // While the task waits for the network, its engines and cores go to others. It takes them back
  // without asking, so the machine may then be overfull for a while.
  void SetStalled(bool stalled);

  // Each of these tells the scheduler how the task ended; call one at most.
  void Finished();
  // `being_freed` says that something other than a task was in the way, and is leaving.
  void RefusedMemory(bool being_freed = false);
  // `idle_sessions` says that pooled sessions were in the way, and are being closed. Returns
  // whether the refusal came with no other session of ours open.
  bool RefusedSession(bool idle_sessions);

 private:
  friend class Scheduler;
  struct Releaser {
    uint64_t key;
    void operator()(Scheduler* scheduler) const;
  };

  Lease(Scheduler* scheduler, uint64_t key, const Placement& placement)
      : scheduler_(scheduler, Releaser{key}), placement_(placement) {}
  uint64_t key() const { return scheduler_.get_deleter().key; }

  std::unique_ptr<Scheduler, Releaser> scheduler_;
  Placement placement_;
};

// Keeps the one queue of tasks, and starts each where it will finish first. See
// docs/scheduling.md. Not thread-safe.
class Scheduler {
 public:
  struct Decision {
    TaskId task;
    absl::StatusOr<Lease> lease;  // An error is final: NO_CAPACITY or DEVICE_UNAVAILABLE.
  };

  // Begins with the CPU alone. Every device begins as starting.
  Scheduler(double cores, std::function<Seconds()> clock);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  DeviceIndex AddGpu();
  void Describe(DeviceIndex index, Card card);
  void SetAvailability(DeviceIndex index, Availability availability);
  void Observe(DeviceIndex index, const CardReading& reading);
  void ObserveHostMemory(int64_t available_bytes);

  void Enqueue(TaskId task, Demand demand);
  void Withdraw(TaskId task);

  // Takes from the queue every task that can start, or never will. Call it after any change, and
  // a few times a second while tasks wait.
  std::vector<Decision> Dispatch();

  // Where a task would go. Unset while that depends on a device that is starting.
  absl::StatusOr<std::optional<Placement>> Preview(const Demand& demand);

  // How to split a job, given the running tasks and those that would start before it. Unset while
  // that depends on a device that is starting.
  absl::StatusOr<std::optional<PartLayout>> LayOutParts(const Demand& demand, int max_parts);

  // How many running tasks have been preempted. Stopping them is up to the holders of their leases.
  int preempting() const { return preempting_; }

  // Whether the last Dispatch found that a waiting task lacks what live streams or stalled tasks
  // hold. That may last for days, so other work goes past it.
  bool IsBypassed(TaskId task) const { return bypassed_.contains(task); }

  size_t queued() const { return queue_.size(); }
  const MachineLoad& machine() const { return machine_; }

 private:
  friend class Lease;

  struct Running {
    ResourceClaim claim;
    int threads = 1;
    // The part that should be done by now, under the stage that was setting the pace.
    PerResource progress{};
    std::string client;
    std::optional<Seconds> stalled_since;
    bool has_stalled = false;
    int priority = 0;
    int preemptions = 0;
    bool preempted = false;
  };

  void Advance();
  absl::StatusOr<std::vector<ResourceClaim>> ListClaims(const Demand& demand) const;
  std::optional<Placer::Choice> Choose(const Demand& demand,
                                       const std::vector<ResourceClaim>& claims,
                                       Placer& placer) const;
  std::optional<absl::StatusOr<Lease>> Decide(TaskQueue::Entry& task, Placer& placer);
  std::vector<uint64_t> FindVictims(const Demand& demand, const std::vector<ResourceClaim>& claims,
                                    const Placer& placer) const;
  void Preempt(const std::vector<uint64_t>& victims);
  void WaitForRoom(const TaskQueue::Entry& task, Placer& placer);
  bool StillShortAfterActiveTasks(const ResourceClaim& claim) const;
  bool IsLongStalled(const Running& task) const;
  bool IsAnyStalled() const;
  bool IsServing(const ResourceClaim& claim) const;
  Seconds DrainTime() const;
  Lease Start(const Placer::Choice& choice, const TaskQueue::Entry& task);
  void SetStalled(Running& task, bool stalled);
  void Learn(const Running& task);

  std::function<Seconds()> clock_;
  Seconds now_;
  MachineLoad machine_;
  TaskQueue queue_;
  std::map<uint64_t, Running> running_;
  std::map<std::string, int> stalled_by_client_;
  std::set<TaskId> bypassed_;
  // Of what was free with none leased. The machine's is less when others have taken some since.
  int64_t idle_host_budget_ = HostMemoryLoad().budget;
  Seconds host_memory_last_leased_ = kLongAgo;
  int preempting_ = 0;
  bool live_awaits_victims_ = false;  // In this pass of Dispatch.
  uint64_t turns_ = 0;
  uint64_t passes_ = 0;
  uint64_t epoch_ = 1;  // Rises whenever the options of a task may have changed.
};

}  // namespace transcoded::schedule

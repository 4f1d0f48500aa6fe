#pragma once

#include <list>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "server/daemon/queue/job_attempt.h"
#include "server/daemon/queue/periodic_thread.h"
#include "server/daemon/schedule/round_robin.h"

namespace transcoded::queue {

// Claims jobs for this node, keeps their leases, and does the node's part of the store's upkeep.
// Each job runs on one of the context's threads, so a daemon that is stopping gives it the grace
// period of any call. Those threads must have ended before it is destroyed. Thread-safe.
class JobRunner {
 public:
  explicit JobRunner(const QueueContext& context);

  void Start();
  void OnJobQueued() { claiming_.Wake(); }
  void OnJobEnded(const std::string& id);

 private:
  using Attempts = std::list<std::shared_ptr<JobAttempt>>;

  Seconds ClaimJobs();
  absl::StatusOr<bool> ClaimFrom(const store::LaneHead& lane);
  Seconds KeepLeases();
  absl::Status RenewLeases();
  Seconds Tidy();
  Attempts Snapshot() const;

  const QueueContext& context_;
  const std::string node_;
  const store::Millis term_;
  mutable Mutex mutex_;
  Attempts attempts_ GUARDED_BY(mutex_);

  // Each is used by one of the threads below.
  schedule::RoundRobin turns_;
  bool database_away_ = false;
  Seconds judge_leases_from_ = 0;
  Seconds next_sweep_ = 0;

  // Last, so that they stop first.
  PeriodicThread claiming_;
  PeriodicThread leasing_;
  PeriodicThread tidying_;
};

}  // namespace transcoded::queue

#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "base/mutex.h"
#include "server/common/system/waker.h"
#include "server/daemon/queue/admission.h"
#include "server/daemon/queue/queue_context.h"

namespace transcoded::queue {

// A job that this node has claimed, from the claim to the outcome in the store. One thread runs
// it; the other methods are thread-safe.
class JobAttempt {
 public:
  // `on_stage` is called when the job has been placed, or has begun to wait.
  JobAttempt(const QueueContext& context, store::LaneHead lane, store::JobRecord record,
             std::shared_ptr<system::Waker> waker, std::function<void()> on_stage);

  void Run();

  const store::JobLease& lease() const { return lease_; }
  ClaimedJob Describe() const;
  std::string Progress() const;

  // Stops the work, because the job has ended or gone to another node.
  void LoseLease();

 private:
  class Work;

  const QueueContext& context_;
  const store::LaneHead lane_;
  const store::JobRecord record_;
  const store::JobLease lease_;
  const std::shared_ptr<system::Waker> waker_;
  const std::function<void()> on_stage_;
  const Seconds claimed_at_ = SteadyNow();
  std::atomic<bool> lost_ = false;
  std::atomic<ClaimedJob::Stage> stage_ = ClaimedJob::Stage::kOpening;
  mutable Mutex mutex_;
  std::string progress_ GUARDED_BY(mutex_);
};

// False when the store cannot tell.
bool IsJobOver(store::JobStore& store, const std::string& id);

}  // namespace transcoded::queue

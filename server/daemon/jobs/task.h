#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/common/remote/range_reader.h"
#include "server/daemon/fleet/fleet.h"
#include "server/daemon/jobs/retry.h"

namespace transcoded {

// An inspection or a piece of transcoding, through all its attempts. Destroying it cancels it. Not
// thread-safe.
class Task {
 public:
  // Makes the descriptors for one attempt, which must not see what an earlier one wrote.
  using Prepare = std::function<absl::StatusOr<TaskFiles>()>;

  Task(Fleet& fleet, std::shared_ptr<Waker> waker, transcode::worker::Command command,
       Demand demand, Prepare prepare, RenewUrl renew_url, Seconds capacity_timeout);

  // Starts the attempt that is due, and returns whether the task has succeeded. Call it whenever
  // the waker has woken.
  absl::StatusOr<bool> Advance();

  // What the next attempt is told. `prepare` may change it.
  transcode::worker::Command& command() { return command_; }

  const AttemptState& state() const { return state_; }

  // Only after success.
  const transcode::worker::Done& done() const { return state_.outcome->done; }
  std::vector<std::string> Notes() const;

 private:
  absl::Status PlanRetry(const AttemptOutcome& outcome);

  Fleet& fleet_;
  TaskId id_;
  std::shared_ptr<Waker> waker_;
  transcode::worker::Command command_;
  Demand demand_;
  Prepare prepare_;
  RenewUrl renew_url_;
  RetryPolicy policy_;
  std::optional<Submission> attempt_;
  AttemptState state_;
  Seconds next_attempt_ = 0;
};

}  // namespace transcoded

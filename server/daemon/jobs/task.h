#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/common/remote/range_reader.h"
#include "server/daemon/fleet/fleet.h"
#include "server/daemon/jobs/call.h"
#include "server/daemon/jobs/retry.h"

namespace transcoded::jobs {

// One command to a worker, through all its attempts. Destroying it cancels it. Not
// thread-safe.
class Task {
 public:
  // Makes the descriptors for one attempt, which must not see what an earlier one wrote.
  using Prepare = std::function<absl::StatusOr<control::TaskFiles>()>;

  Task(fleet::Fleet& fleet, std::shared_ptr<system::Waker> waker,
       transcode::worker::Command command, schedule::Demand demand, Prepare prepare,
       remote::RenewUrl renew_url, Seconds capacity_timeout);

  // Starts the attempt that is due, and returns whether the task has succeeded. Call it whenever
  // the waker has woken.
  // `on_air` is for a live task; see AttemptFailure.
  absl::StatusOr<bool> Advance(bool on_air = false);

  // `listener` is told of each failed attempt that is followed by another.
  void OnRetry(std::function<void(const fleet::AttemptState&)> listener) {
    on_retry_ = std::move(listener);
  }

  // Whether it holds a device or waits for one, right now.
  bool Busy() const { return attempt_ && !attempt_->Read().outcome; }

  // What the next attempt is told. `prepare` may change it.
  transcode::worker::Command& command() { return command_; }

  const fleet::AttemptState& state() const { return state_; }

  // Only after success.
  const transcode::worker::Done& done() const { return state_.outcome->done; }
  std::vector<std::string> Notes() const;

 private:
  absl::Status PlanRetry(const fleet::AttemptOutcome& outcome, bool on_air);

  fleet::Fleet& fleet_;
  schedule::TaskId id_;
  std::shared_ptr<system::Waker> waker_;
  transcode::worker::Command command_;
  schedule::Demand demand_;
  Prepare prepare_;
  remote::RenewUrl renew_url_;
  std::function<void(const fleet::AttemptState&)> on_retry_;
  RetryPolicy policy_;
  std::optional<fleet::Submission> attempt_;
  fleet::AttemptState state_;
  std::optional<Seconds> running_since_;
  Seconds next_attempt_ = 0;
};

// Advances the task until it has succeeded.
absl::Status RunToEnd(Task& task, Call& call);

}  // namespace transcoded::jobs

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "base/mutex.h"
#include "base/unique_fd.h"
#include "server/common/control/task_files.h"
#include "server/common/system/waker.h"
#include "server/daemon/fleet/memory_kill.h"
#include "server/daemon/schedule/scheduler.h"
#include "transcode/worker/worker.pb.h"

namespace transcoded::fleet {

// One attempt at an inspection, an analysis or a task.
struct AttemptRequest {
  schedule::TaskId task = 0;  // From Fleet::NewTaskId; the same for every attempt.
  transcode::worker::Command
      command;  // An `inspect`, an `analyse`, or a `run_task` without its placement.
  control::TaskFiles descriptors;
  schedule::Demand demand;  // An inspection heeds only `own_worker`, `client` and `remote_input`.
  std::shared_ptr<system::Waker> waker;  // Woken whenever the attempt's state changes.
  bool gave_up_on_gpus = false;          // Failures, not the client, made the demand name the CPU.
};

// Where a task runs and why, in words for the client.
struct ExplainedPlacement {
  schedule::Placement placement;
  std::vector<std::string> devices;
  std::vector<std::string> notes;  // Why each stage that runs in software does.
  std::string reason;
};

struct AttemptOutcome {
  absl::Status status;
  transcode::worker::Done done;    // When the status is OK.
  bool suspected = false;          // Its worker was lost, and this attempt may be why.
  bool too_many_sessions = false;  // It was refused sessions although it had the cards to itself.
  bool self_test_in_the_way = false;  // It was refused what a self-test is now giving up.
  bool batch_in_the_way =
      false;  // It is live, and its next attempt can take batch tasks' sessions.
  std::optional<MemoryKill> memory_kill;
};

struct AttemptState {
  std::optional<ExplainedPlacement> placed;  // Unset while it waits, and for an inspection.
  int64_t frames = 0;
  int64_t position_us = 0;
  bool wants_url = false;  // Its worker waits for the input to be signed anew.
  std::optional<AttemptOutcome> outcome;
};

// An attempt's state, which the fleet writes and its job reads. Thread-safe.
class SharedAttemptState {
 public:
  explicit SharedAttemptState(std::shared_ptr<system::Waker> waker) : waker_(std::move(waker)) {}

  AttemptState Read() const {
    const MutexLock lock(mutex_);
    return state_;
  }

  template <typename Change>
  void Update(Change change) {
    {
      const MutexLock lock(mutex_);
      change(state_);
    }
    waker_->Wake();
  }

 private:
  std::shared_ptr<system::Waker> waker_;
  mutable Mutex mutex_;
  AttemptState state_ GUARDED_BY(mutex_);
};

}  // namespace transcoded::fleet

#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>

#include "absl/status/statusor.h"
#include "base/mutex.h"
#include "server/common/system/waker.h"
#include "server/daemon/schedule/work.h"

namespace transcoded::jobs {

// Gives each open call a thread, so that a slow disk or client holds up no other. Thread-safe.
class CallThreads {
 public:
  explicit CallThreads(int max_calls) : max_calls_(max_calls) {}

  // Fails, without running `body`, when there are too many calls or the daemon is stopping.
  // `waker` is null for a call that never waits on one.
  absl::Status Launch(std::shared_ptr<system::Waker> waker, std::function<void()> body);

  // The same for a short call that ends or moves other work. These have a few places of their own,
  // and are taken until Abort, so that they get through to a daemon that is full or stopping.
  absl::Status LaunchUrgent(std::function<void()> body);

  // The same for work of the daemon's own, which has a limit of its own.
  absl::Status LaunchUncounted(std::shared_ptr<system::Waker> waker, std::function<void()> body);

  // As Launch and LaunchUrgent, for a call that has a thread already. It is open while the result
  // is held.
  absl::StatusOr<std::shared_ptr<void>> Enter(std::shared_ptr<system::Waker> waker);
  absl::StatusOr<std::shared_ptr<void>> EnterUrgent();

  void RefuseNewCalls();
  bool refusing() const { return refusing_; }

  // Sets `aborted` and wakes every call.
  void Abort();
  bool aborted() const { return aborted_; }

  // Returns whether every call has ended. They must have before this object is destroyed.
  bool WaitUntilIdle(Seconds timeout);

 private:
  enum Kind { kOrdinary, kUrgent, kUncounted, kKinds };

  absl::Status CheckCapacity(Kind kind) const REQUIRES(mutex_);
  absl::StatusOr<std::shared_ptr<void>> Open(std::shared_ptr<system::Waker> waker, Kind kind);
  absl::Status Start(std::shared_ptr<system::Waker> waker, std::function<void()> body, Kind kind);

  const int max_calls_;
  std::atomic<bool> refusing_ = false;
  std::atomic<bool> aborted_ = false;
  Mutex mutex_;
  std::condition_variable ended_;
  std::list<std::shared_ptr<system::Waker>> calls_ GUARDED_BY(mutex_);
  std::array<int, kKinds> open_ GUARDED_BY(mutex_){};
};

}  // namespace transcoded::jobs

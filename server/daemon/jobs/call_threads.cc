#include "server/daemon/jobs/call_threads.h"

#include <chrono>

#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "base/thread.h"

namespace transcoded::jobs {

absl::Status CallThreads::Launch(std::shared_ptr<system::Waker> waker, std::function<void()> body) {
  return Start(std::move(waker), std::move(body), kOrdinary);
}

absl::Status CallThreads::LaunchUrgent(std::function<void()> body) {
  return Start(nullptr, std::move(body), kUrgent);
}

absl::Status CallThreads::LaunchUncounted(std::shared_ptr<system::Waker> waker,
                                          std::function<void()> body) {
  return Start(std::move(waker), std::move(body), kUncounted);
}

absl::StatusOr<std::shared_ptr<void>> CallThreads::Enter(std::shared_ptr<system::Waker> waker) {
  return Open(std::move(waker), kOrdinary);
}

absl::StatusOr<std::shared_ptr<void>> CallThreads::EnterUrgent() { return Open(nullptr, kUrgent); }

absl::Status CallThreads::CheckCapacity(Kind kind) const {
  constexpr int kMaxUrgent = 256;
  if (kind == kUrgent ? aborted_ : refusing_) return Error(kShuttingDown, "the daemon is stopping");
  if (kind == kUrgent && open_[kind] >= kMaxUrgent) {
    return Error(kNoCapacity, absl::StrCat(kMaxUrgent, " cancels and drains are in progress"));
  }
  if (kind == kOrdinary && open_[kind] >= max_calls_) {
    return Error(kNoCapacity,
                 absl::StrCat("the daemon has ", max_calls_, " calls open (--max-open-calls)"));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<void>> CallThreads::Open(std::shared_ptr<system::Waker> waker,
                                                        Kind kind) {
  const MutexLock lock(mutex_);
  RETURN_IF_ERROR(CheckCapacity(kind));
  const auto call = calls_.insert(calls_.end(), std::move(waker));
  ++open_[kind];
  return std::shared_ptr<void>(nullptr, [this, call, kind](void* /*nothing*/) {
    const MutexLock ending(mutex_);
    calls_.erase(call);
    --open_[kind];
    ended_.notify_all();
  });
}

absl::Status CallThreads::Start(std::shared_ptr<system::Waker> waker, std::function<void()> body,
                                Kind kind) {
  ASSIGN_OR_RETURN(std::shared_ptr<void> open, Open(std::move(waker), kind));
  auto run = [body = std::move(body), open = std::move(open)]() mutable {
    body();
    // What the body holds must go before the call counts as ended.
    body = nullptr;
    open = nullptr;
  };
  ASSIGN_OR_RETURN(std::jthread thread, StartThread(std::move(run)));
  thread.detach();
  return absl::OkStatus();
}

void CallThreads::RefuseNewCalls() {
  const MutexLock lock(mutex_);
  refusing_ = true;
}

void CallThreads::Abort() {
  aborted_ = true;
  const MutexLock lock(mutex_);
  for (const std::shared_ptr<system::Waker>& waker : calls_) {
    if (waker) waker->Wake();
  }
}

bool CallThreads::WaitUntilIdle(Seconds timeout) {
  MutexLock lock(mutex_);
  return ended_.wait_for(lock, std::chrono::duration<double>(timeout),
                         [this]() REQUIRES(mutex_) { return calls_.empty(); });
}

}  // namespace transcoded::jobs

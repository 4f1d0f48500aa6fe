#include "server/jobs/call_threads.h"

#include <chrono>

#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "server/system/thread.h"

namespace transcoded {

absl::Status CallThreads::Launch(std::shared_ptr<Waker> waker, std::function<void()> body) {
  return Start(std::move(waker), std::move(body), /*weight=*/1);
}

absl::Status CallThreads::LaunchUncounted(std::shared_ptr<Waker> waker,
                                          std::function<void()> body) {
  return Start(std::move(waker), std::move(body), /*weight=*/0);
}

absl::Status CallThreads::Start(std::shared_ptr<Waker> waker, std::function<void()> body,
                                size_t weight) {
  const std::lock_guard lock(mutex_);
  if (refusing_) return Error(kShuttingDown, "the daemon is stopping");
  if (counted_ + weight > max_calls_) {
    return Error(kNoCapacity,
                 absl::StrCat("the daemon has ", max_calls_, " calls open (--max-open-calls)"));
  }
  const auto call = calls_.insert(calls_.end(), std::move(waker));
  absl::StatusOr<std::jthread> thread =
      StartThread([this, call, weight, body = std::move(body)]() mutable {
        body();
        body = nullptr;
        const std::lock_guard ending(mutex_);
        calls_.erase(call);
        counted_ -= weight;
        ended_.notify_all();
      });
  if (!thread.ok()) {
    calls_.erase(call);
    return thread.status();
  }
  thread->detach();
  counted_ += weight;
  return absl::OkStatus();
}

void CallThreads::RefuseNewCalls() {
  const std::lock_guard lock(mutex_);
  refusing_ = true;
}

void CallThreads::Abort() {
  aborted_ = true;
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<Waker>& waker : calls_) {
    if (waker) waker->Wake();
  }
}

bool CallThreads::WaitUntilIdle(Seconds timeout) {
  std::unique_lock lock(mutex_);
  return ended_.wait_for(lock, std::chrono::duration<double>(timeout),
                         [this] { return calls_.empty(); });
}

}  // namespace transcoded

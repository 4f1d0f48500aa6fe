#include "server/common/remote/parallel_for.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "base/mutex.h"
#include "base/status_macros.h"
#include "base/thread.h"

namespace transcoded::remote {
namespace {

class FirstFailure {
 public:
  // Returns the first so far.
  absl::Status Update(const absl::Status& status) {
    const MutexLock lock(mutex_);
    status_.Update(status);
    return status_;
  }

 private:
  Mutex mutex_;
  absl::Status status_ GUARDED_BY(mutex_);
};

}  // namespace

absl::Status ParallelFor(HttpClient& client, size_t begin, size_t end, const IndexedWork& work) {
  constexpr size_t kThreads = 4;
  RETURN_IF_ERROR(client.interrupt()());
  if (end - begin == 1) return work(client, begin);

  FirstFailure failure;
  std::atomic<size_t> next = begin;
  std::vector<std::future<void>> workers;
  while (workers.size() < std::min(kThreads, end - begin)) {
    absl::StatusOr<std::future<void>> worker = StartAsync([&] {
      HttpClient own(client.network(), [&] { return failure.Update(absl::OkStatus()); });
      for (size_t index = next++; index < end && failure.Update(work(own, index)).ok();)
        index = next++;
    });
    if (!worker.ok()) break;
    workers.push_back(*std::move(worker));
  }
  if (workers.empty()) {
    for (size_t index = begin; index < end; ++index) RETURN_IF_ERROR(work(client, index));
  }
  for (const std::future<void>& worker : workers) {
    while (worker.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
      failure.Update(client.interrupt()()).IgnoreError();
    }
  }
  return failure.Update(absl::OkStatus());
}

}  // namespace transcoded::remote

#include "server/common/remote/parallel_for.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <vector>

#include "base/status_macros.h"
#include "base/thread.h"

namespace transcoded {

absl::Status ParallelFor(HttpClient& client, size_t begin, size_t end, const IndexedWork& work) {
  constexpr size_t kThreads = 4;
  RETURN_IF_ERROR(client.interrupt()());
  if (end - begin == 1) return work(client, begin);

  std::mutex mutex;
  absl::Status failure;
  const auto update = [&](const absl::Status& status) {
    const std::scoped_lock lock(mutex);
    failure.Update(status);
    return failure;
  };
  std::atomic<size_t> next = begin;
  std::vector<std::future<void>> workers;
  while (workers.size() < std::min(kThreads, end - begin)) {
    absl::StatusOr<std::future<void>> worker = StartAsync([&] {
      HttpClient own(client.network(), [&] { return update(absl::OkStatus()); });
      for (size_t index = next++; index < end && update(work(own, index)).ok();) index = next++;
    });
    if (!worker.ok()) break;
    workers.push_back(*std::move(worker));
  }
  if (workers.empty()) {
    for (size_t index = begin; index < end; ++index) RETURN_IF_ERROR(work(client, index));
  }
  for (const std::future<void>& worker : workers) {
    while (worker.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
      update(client.interrupt()()).IgnoreError();
    }
  }
  return failure;
}

}  // namespace transcoded

#include "server/remote/lanes.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <vector>

#include "base/status_macros.h"

namespace transcoded {

absl::Status InLanes(HttpClient& client, size_t begin, size_t end, const LaneWork& work) {
  constexpr size_t kLanes = 4;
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
  std::vector<std::future<void>> lanes(std::min(kLanes, end - begin));
  for (std::future<void>& lane : lanes) {
    lane = std::async(std::launch::async, [&] {
      HttpClient own(client.network(), [&] { return update(absl::OkStatus()); });
      for (size_t index = next++; index < end && update(work(own, index)).ok();) index = next++;
    });
  }
  for (const std::future<void>& lane : lanes) {
    while (lane.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
      update(client.interrupt()()).IgnoreError();
    }
  }
  return failure;
}

}  // namespace transcoded

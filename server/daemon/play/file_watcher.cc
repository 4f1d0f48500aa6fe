#include "server/daemon/play/file_watcher.h"

#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "base/errors.h"

namespace transcoded::play {
namespace {

constexpr auto kPollInterval = std::chrono::milliseconds(10);
// How soon a thread that does not poll notices that its client has gone.
constexpr Seconds kInterruptionInterval = 0.25;

bool AnyHasChanged(const std::vector<FileStamp>& stamps) {
  return std::ranges::any_of(
      stamps, [](const FileStamp& stamp) { return FileStamp::Of(stamp.path) != stamp; });
}

}  // namespace

FileStamp FileStamp::Of(std::string path) {
  struct stat info{};
  if (stat(path.c_str(), &info) != 0) return {std::move(path)};
  // Only equality matters, so the seconds may wrap.
  return {std::move(path), info.st_ino, info.st_size,
          info.st_mtim.tv_sec % 1'000'000'000 * 1'000'000'000 + info.st_mtim.tv_nsec};
}

absl::Status FileWatcher::AwaitChange(const std::vector<FileStamp>& stamps, Seconds deadline,
                                      const Interruption& interruption) {
  MutexLock lock(mutex_);
  if (waiting_ >= most_waiting_)
    return Error(kNoCapacity, "too many requests are waiting for live playlists");
  const auto entry = watches_.try_emplace(stamps).first;
  Watch& watch = entry->second;
  ++waiting_;
  ++watch.waiting;
  absl::Status status;
  bool polls = false;
  while (!watch.changed && status.ok() && SteadyNow() < deadline) {
    polls = polls || !std::exchange(watch.polled, true);
    if (!polls) {
      const Seconds nap = std::min(kInterruptionInterval, deadline - SteadyNow());
      watch.news.wait_for(lock, std::chrono::duration<double>(nap));
    }
    lock.Unlock();
    if (polls) std::this_thread::sleep_for(kPollInterval);
    const bool changed = polls && AnyHasChanged(stamps);
    status = interruption();
    lock.Lock();
    if (changed) watch.changed = true;
  }
  if (polls) {
    watch.polled = false;
    watch.news.notify_all();
  }
  --waiting_;
  if (--watch.waiting == 0) watches_.erase(entry);
  return status;
}

}  // namespace transcoded::play

#pragma once

#include <compare>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "base/mutex.h"
#include "base/seconds.h"
#include "server/daemon/play/file_cache.h"

namespace transcoded::play {

// What is at a path at one moment. The numbers are zero when nothing is.
struct FileStamp {
  static FileStamp Of(std::string path);

  auto operator<=>(const FileStamp&) const = default;

  std::string path;
  uint64_t inode = 0;
  int64_t size = 0;
  int64_t modified_nanoseconds = 0;
};

// Lets threads wait for files to change. It polls, since inotify misses what another machine writes
// to a shared folder. Of all the threads that wait for the same change, only one polls.
// Thread-safe.
class FileWatcher {
 public:
  explicit FileWatcher(int most_waiting) : most_waiting_(most_waiting) {}

  // Returns once one of the files differs from its stamp, or at `deadline` on the steady clock.
  // Fails when it is interrupted, or with NO_CAPACITY when too many threads wait.
  absl::Status AwaitChange(const std::vector<FileStamp>& stamps, Seconds deadline,
                           const Interruption& interruption);

 private:
  // Guarded by mutex_.
  struct Watch {
    int waiting = 0;
    bool polled = false;
    bool changed = false;
    std::condition_variable news;
  };

  const int most_waiting_;
  Mutex mutex_;
  int waiting_ GUARDED_BY(mutex_) = 0;
  std::map<std::vector<FileStamp>, Watch> watches_ GUARDED_BY(mutex_);
};

}  // namespace transcoded::play

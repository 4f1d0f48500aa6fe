#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "base/mutex.h"
#include "server/daemon/storage/workspace.h"

namespace transcoded::play {

// Not OK once whoever asked no longer wants the answer.
using Interruption = std::function<absl::Status()>;

// The files of all presentations on demand, in the spool. An entry is the folder that one task has
// filled, and the one that has gone unused for longest makes room for a new one. Thread-safe.
class FileCache {
 public:
  // Each call gives an empty folder. The last one becomes the entry.
  using NewFolder = std::function<absl::StatusOr<UniqueFd>()>;
  using Make = std::function<absl::Status(const NewFolder&)>;

  // `state` must outlive it.
  FileCache(storage::StateDir& state, int64_t most_bytes)
      : state_(state), most_bytes_(most_bytes), space_(state) {}

  // Opens one file of an entry. If the entry is missing it is made on this thread, unless another
  // is making it, in which case this one waits.
  absl::StatusOr<UniqueFd> Open(const std::string& key, const std::string& name, const Make& make,
                                const Interruption& interruption);

  // Makes the entry, unless it is there or is being made.
  absl::Status Prepare(const std::string& key, const Make& make);

  // Whether the entry is there, or is being made.
  bool Has(const std::string& key) const;
  // Whether another thread waits for the entry.
  bool IsAwaited(const std::string& key) const;

 private:
  struct Entry {
    std::string key;
    std::string folder;
    int64_t bytes = 0;
  };

  // It lets go of the lock meanwhile.
  absl::Status MakeAndKeep(const std::string& key, const Make& make, MutexLock& lock)
      REQUIRES(mutex_);
  absl::Status Keep(Entry entry) REQUIRES(mutex_);

  storage::StateDir& state_;
  const int64_t most_bytes_;
  mutable Mutex mutex_;
  std::condition_variable made_;
  // Made when it is first needed, and not replaced.
  std::unique_ptr<storage::Workspace> workspace_ GUARDED_BY(mutex_);
  storage::SpoolSpace space_ GUARDED_BY(mutex_);
  // The latest to be used comes first.
  std::list<Entry> entries_ GUARDED_BY(mutex_);
  std::map<std::string, std::list<Entry>::iterator> by_key_ GUARDED_BY(mutex_);
  std::set<std::string> being_made_ GUARDED_BY(mutex_);
  std::multiset<std::string> awaited_ GUARDED_BY(mutex_);
};

}  // namespace transcoded::play

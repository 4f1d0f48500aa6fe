#pragma once

// A mutex whose use clang checks at compile time. Abseil's would do, but ThreadSanitizer cannot see
// into a copy of it that was built without the sanitizer.

#include <mutex>

#include "absl/base/thread_annotations.h"

// An older Abseil defines it too.
#undef GUARDED_BY
#define GUARDED_BY(mutex) ABSL_GUARDED_BY(mutex)
// For a function, or a lambda, that is called with the mutex held.
#define REQUIRES(...) ABSL_EXCLUSIVE_LOCKS_REQUIRED(__VA_ARGS__)

namespace transcoded {

class ABSL_LOCKABLE Mutex {
 private:
  friend class MutexLock;
  std::mutex mutex_;
};

// A std::condition_variable can wait on it.
class ABSL_SCOPED_LOCKABLE MutexLock : public std::unique_lock<std::mutex> {
 public:
  explicit MutexLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex)
      : unique_lock(mutex.mutex_) {}
  ~MutexLock() ABSL_UNLOCK_FUNCTION() {}  // NOLINT(modernize-use-equals-default): it is annotated.

  void Unlock() ABSL_UNLOCK_FUNCTION() { unlock(); }
  void Lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { lock(); }
};

}  // namespace transcoded

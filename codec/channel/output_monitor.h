#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "base/mutex.h"
#include "codec/channel/real_time_detector.h"

namespace transcoded::channel {

// How one output of a stored channel is doing. Thread-safe.
class OutputMonitor {
 public:
  struct Health {
    // Neither this nor `error` is set while it has nothing to write.
    bool writing = false;
    std::string error;
    int failures = 0;
    int64_t bytes = 0;
    std::string file_name;
    // It was ended before it had written all that it was given.
    bool cut_short = false;
  };

  Health health() const {
    const MutexLock lock(mutex_);
    Health health = health_;
    health.writing = health.writing && SteadyMicros() - wrote_at_ < kLongestIdle;
    return health;
  }

  void Wrote(int64_t bytes, bool proves_working) {
    const MutexLock lock(mutex_);
    health_.bytes += bytes;
    wrote_at_ = SteadyMicros();
    if (!proves_working) return;
    health_.writing = true;
    health_.error.clear();
  }

  void Failed(const absl::Status& why) {
    const MutexLock lock(mutex_);
    if (health_.error.empty()) ++health_.failures;
    health_.writing = false;
    health_.error = std::string(why.message());
  }

  void CutShort() {
    const MutexLock lock(mutex_);
    health_.cut_short = true;
  }

  void SetFileName(const std::string& name) {
    const MutexLock lock(mutex_);
    health_.file_name = name;
  }

 private:
  static constexpr Micros kLongestIdle = std::chrono::seconds(10);

  mutable Mutex mutex_;
  Micros wrote_at_ GUARDED_BY(mutex_){0};
  Health health_ GUARDED_BY(mutex_);
};

}  // namespace transcoded::channel

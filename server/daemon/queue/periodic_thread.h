#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <thread>
#include <utility>

#include "base/mutex.h"
#include "server/daemon/schedule/work.h"

namespace transcoded::queue {

// Calls `step` on a thread of its own, again and again until it is destroyed. Each call returns the
// pause before the next. Thread-safe.
class PeriodicThread {
 public:
  PeriodicThread() = default;
  PeriodicThread(const PeriodicThread&) = delete;
  PeriodicThread& operator=(const PeriodicThread&) = delete;
  ~PeriodicThread() { Stop(); }

  void Start(std::function<Seconds()> step) {
    thread_ = std::thread([this, step = std::move(step)] {
      while (Pause(step())) {
      }
    });
  }

  // Ends the current pause, or else the next.
  void Wake() { Signal(/*stop=*/false); }

  // Waits for a step in progress.
  void Stop() {
    Signal(/*stop=*/true);
    if (thread_.joinable()) thread_.join();
  }

 private:
  bool Pause(Seconds pause) {
    MutexLock lock(mutex_);
    signalled_.wait_for(lock, std::chrono::duration<double>(pause),
                        [this]() REQUIRES(mutex_) { return woken_ || stopping_; });
    woken_ = false;
    return !stopping_;
  }

  void Signal(bool stop) {
    const MutexLock lock(mutex_);
    (stop ? stopping_ : woken_) = true;
    signalled_.notify_one();
  }

  Mutex mutex_;
  std::condition_variable signalled_;
  bool woken_ GUARDED_BY(mutex_) = false;
  bool stopping_ GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace transcoded::queue

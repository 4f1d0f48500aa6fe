#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

#include "server/daemon/schedule/work.h"

namespace transcoded {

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
  void Wake() { Signal(woken_); }

  // Waits for a step in progress.
  void Stop() {
    Signal(stopping_);
    if (thread_.joinable()) thread_.join();
  }

 private:
  bool Pause(Seconds pause) {
    std::unique_lock lock(mutex_);
    signalled_.wait_for(lock, std::chrono::duration<double>(pause),
                        [this] { return woken_ || stopping_; });
    woken_ = false;
    return !stopping_;
  }

  void Signal(bool& flag) {
    const std::lock_guard lock(mutex_);
    flag = true;
    signalled_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable signalled_;
  bool woken_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace transcoded

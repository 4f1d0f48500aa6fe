#pragma once

#include <atomic>
#include <functional>

#include "server/daemon/queue/periodic_thread.h"

namespace transcoded::store {
class JobStore;
}  // namespace transcoded::store

namespace transcoded::queue {

// Knows whether the job database takes writes. It tries one now and then, and every second from any
// statement's failure until one succeeds. Thread-safe.
class DatabaseWatch {
 public:
  // `store` must outlive it.
  explicit DatabaseWatch(store::JobStore& store) : store_(store) {}

  // Until Stop, `on_change` is told of each change, on the watch's own thread.
  void Start(std::function<void(bool writable)> on_change);
  void Stop() { checking_.Stop(); }

  bool writable() const { return writable_; }
  bool shared() const;

 private:
  Seconds Check();

  store::JobStore& store_;
  std::function<void(bool)> on_change_;
  std::atomic<bool> writable_ = true;
  Seconds next_check_ = 0;
  PeriodicThread checking_;
};

}  // namespace transcoded::queue

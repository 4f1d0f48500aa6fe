#pragma once

#include <cstdint>
#include <deque>
#include <set>

#include "server/daemon/schedule/work.h"

namespace transcoded::fleet {

// A card's record of failures, which decides when it is quarantined and for how long. Pure; not
// thread-safe.
class DeviceHealth {
 public:
  DeviceHealth(int max_losses, Seconds first_pause)
      : max_losses_(max_losses), first_pause_(first_pause) {}

  // Each returns whether the card now counts as one that keeps failing.
  bool WorkerLost(Seconds now);
  bool TaskFailed(uint64_t task);

  void TaskSucceeded() { failed_tasks_.clear(); }

  // Takes back one loss, which an input has turned out to have caused.
  void ForgiveWorkerLoss();

  // Returns the time until the self-test. It doubles while the card keeps coming back here.
  Seconds Quarantine(Seconds now);

 private:
  int max_losses_;
  Seconds first_pause_;
  Seconds pause_ = 0;
  Seconds pause_end_ = 0;
  std::deque<Seconds> losses_;
  std::set<uint64_t> failed_tasks_;  // Since the last success.
};

}  // namespace transcoded::fleet

#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "server/daemon/schedule/work.h"

namespace transcoded::fleet {

// Notices tasks that have stopped making progress. Pure; not thread-safe.
class Watchdog {
 public:
  enum class Activity { kWorking, kEncodingInSoftware, kWaitingForPeer };

  Watchdog(Seconds timeout, Seconds software_timeout)
      : timeout_(timeout), software_timeout_(software_timeout) {}

  void Watch(uint64_t id, Seconds now);
  void Report(uint64_t id, uint64_t steps, Activity activity, Seconds now);

  // From now on a peer no longer excuses the task from ending.
  void Cancelled(uint64_t id);
  void Forget(uint64_t id) { tasks_.erase(id); }

  // Empty until a task is overdue; then also those close behind it, which may be the cause.
  std::vector<uint64_t> Stalled(Seconds now) const;

 private:
  struct Task {
    Seconds last_change = 0;
    uint64_t steps = 0;
    Activity activity = Activity::kWorking;
    bool cancelled = false;
  };

  Seconds timeout_;
  Seconds software_timeout_;
  std::map<uint64_t, Task> tasks_;
};

}  // namespace transcoded::fleet

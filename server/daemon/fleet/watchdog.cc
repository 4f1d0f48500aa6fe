#include "server/daemon/fleet/watchdog.h"

namespace transcoded::fleet {

void Watchdog::Watch(uint64_t id, Seconds now) { tasks_[id] = {.last_change = now}; }

void Watchdog::Report(uint64_t id, uint64_t steps, Activity activity, Seconds now) {
  const auto found = tasks_.find(id);
  if (found == tasks_.end()) return;
  Task& task = found->second;
  const bool left_slow_step = activity != task.activity && task.activity != Activity::kWorking;
  const bool excused = activity == Activity::kWaitingForPeer && !task.cancelled;
  if (steps != task.steps || left_slow_step || excused) task.last_change = now;
  task.steps = steps;
  task.activity = activity;
}

void Watchdog::Cancelled(uint64_t id) {
  if (const auto found = tasks_.find(id); found != tasks_.end()) found->second.cancelled = true;
}

std::vector<uint64_t> Watchdog::Stalled(Seconds now) const {
  std::vector<uint64_t> stalled;
  bool overdue = false;
  for (const auto& [id, task] : tasks_) {
    const Seconds limit =
        task.activity == Activity::kEncodingInSoftware ? software_timeout_ : timeout_;
    if (now - task.last_change > limit / 2) stalled.push_back(id);
    overdue |= now - task.last_change > limit;
  }
  if (!overdue) stalled.clear();
  return stalled;
}

}  // namespace transcoded::fleet

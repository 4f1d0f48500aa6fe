#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "server/daemon/schedule/round_robin.h"
#include "server/daemon/schedule/task_queue.h"

namespace transcoded::fleet {

// The inspections that wait for one kind of slot. Clients take turns, each with its oldest first.
// Not thread-safe.
class InspectionQueue {
 public:
  void Add(schedule::TaskId task, const std::string& client) { by_client_[client].insert(task); }

  void Remove(schedule::TaskId task, const std::string& client) {
    const auto found = by_client_.find(client);
    if (found == by_client_.end()) return;
    found->second.erase(task);
    if (found->second.empty()) by_client_.erase(found);
  }

  std::optional<schedule::TaskId> TakeNext() {
    const auto next = std::ranges::min_element(by_client_, {}, [this](const auto& entry) {
      return std::pair(turns_.LastOf(entry.first), *entry.second.begin());
    });
    if (next == by_client_.end()) return std::nullopt;
    const schedule::TaskId task = *next->second.begin();
    turns_.Take(next->first);
    Remove(task, next->first);
    return task;
  }

 private:
  std::map<std::string, std::set<schedule::TaskId>> by_client_;  // No set is empty.
  schedule::RoundRobin turns_;
};

}  // namespace transcoded::fleet

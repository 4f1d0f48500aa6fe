#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "server/daemon/schedule/placer.h"
#include "server/daemon/schedule/round_robin.h"

namespace transcoded::schedule {

// Also a task's place among those of its priority: lower goes first. A retry keeps its id.
using TaskId = uint64_t;

// The waiting tasks, and the order in which they are offered a device. Not thread-safe.
class TaskQueue {
 public:
  struct Entry {
    TaskId id = 0;
    Demand demand;
    Seconds arrived = 0;
    Seconds size = 0;  // Its time alone on a typical GPU.
    // The scheduler's cache.
    std::vector<ResourceClaim> claims;
    uint64_t claims_epoch = 0;
    uint64_t last_pass = 0;
  };

  void Add(TaskId id, Demand demand, Seconds now);
  void Remove(TaskId id);
  // Counts a task that starts as its client's turn.
  void OnStart(const Demand& demand);

  // The tasks worth looking at, in order: live streams, then by priority. Within a priority,
  // clients take turns. Of a client's tasks, those so long that they would otherwise end after all
  // the rest come first, then the oldest. `drain_time` is how long the queue will last.
  std::vector<Entry*> Front(Seconds drain_time);

  size_t size() const { return entries_.size(); }
  Seconds total_size() const { return total_size_; }

 private:
  // Tasks that wait for different things are looked at apart, so that one kind cannot hide another.
  using Kind = std::tuple<bool, DeviceIndex, bool, TaskRole, bool, std::string>;
  static Kind KindOf(const Entry& entry);
  void Interleave(std::vector<Entry*>& front) const;

  std::map<TaskId, Entry> entries_;
  std::map<Kind, std::map<std::pair<int, TaskId>, Entry*>> by_kind_;  // By negated priority.
  std::map<std::pair<Seconds, TaskId>, Entry*> longest_first_;
  RoundRobin turns_;
  Seconds total_size_ = 0;
};

}  // namespace transcoded::schedule

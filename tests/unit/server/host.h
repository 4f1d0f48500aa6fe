#pragma once

#include <gtest/gtest.h>

#include <map>
#include <utility>
#include <vector>

#include "server/daemon/schedule/scheduler.h"
#include "tests/unit/server/cards.h"

namespace transcoded {

// A scheduler and the leases that it has given.
struct Host {
  explicit Host(const std::vector<Card>& cards, double cores = 16)
      : scheduler(cores, [this] { return now; }) {
    scheduler.SetAvailability(kCpuDevice, Availability::kServing);
    for (const Card& card : cards) Serve(scheduler.AddGpu(), card);
  }

  void Serve(DeviceIndex device, const Card& card) {
    scheduler.Describe(device, card);
    scheduler.SetAvailability(device, Availability::kServing);
  }

  void Dispatch() {
    for (Scheduler::Decision& decision : scheduler.Dispatch()) {
      ASSERT_FALSE(leases.contains(decision.task) || refusals.contains(decision.task));
      if (decision.lease.ok()) {
        leases.emplace(decision.task, *std::move(decision.lease));
      } else {
        refusals.emplace(decision.task, decision.lease.status());
      }
    }
  }

  TaskId Submit(Demand demand) {
    scheduler.Enqueue(++last, std::move(demand));
    Dispatch();
    return last;
  }

  // -1 while it is not running.
  DeviceIndex Where(TaskId task) const {
    return leases.contains(task) ? leases.at(task).placement().device : -1;
  }
  DeviceIndex Place(Demand demand) { return Where(Submit(std::move(demand))); }

  void End(TaskId task) {
    leases.erase(task);
    Dispatch();
  }

  Seconds now = 100;
  TaskId last = 0;
  Scheduler scheduler;
  std::map<TaskId, Lease> leases;
  std::map<TaskId, absl::Status> refusals;
};

}  // namespace transcoded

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
  explicit Host(const std::vector<schedule::Card>& cards, double cores = 16)
      : scheduler(cores, [this] { return now; }) {
    scheduler.SetAvailability(schedule::kCpuDevice, schedule::Availability::kServing);
    for (const schedule::Card& card : cards) Serve(scheduler.AddGpu(), card);
  }

  void Serve(schedule::DeviceIndex device, const schedule::Card& card) {
    scheduler.Describe(device, card);
    scheduler.SetAvailability(device, schedule::Availability::kServing);
  }

  void Dispatch() {
    for (schedule::Scheduler::Decision& decision : scheduler.Dispatch()) {
      ASSERT_FALSE(leases.contains(decision.task) || refusals.contains(decision.task));
      if (decision.lease.ok()) {
        leases.emplace(decision.task, *std::move(decision.lease));
      } else {
        refusals.emplace(decision.task, decision.lease.status());
      }
    }
  }

  schedule::TaskId Submit(schedule::Demand demand) {
    scheduler.Enqueue(++last, std::move(demand));
    Dispatch();
    return last;
  }

  // -1 while it is not running.
  schedule::DeviceIndex Where(schedule::TaskId task) const {
    return leases.contains(task) ? leases.at(task).placement().device : -1;
  }
  schedule::DeviceIndex Place(schedule::Demand demand) { return Where(Submit(std::move(demand))); }

  void End(schedule::TaskId task) {
    leases.erase(task);
    Dispatch();
  }

  Seconds now = 100;
  schedule::TaskId last = 0;
  schedule::Scheduler scheduler;
  std::map<schedule::TaskId, schedule::Lease> leases;
  std::map<schedule::TaskId, absl::Status> refusals;
};

}  // namespace transcoded

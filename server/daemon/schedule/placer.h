#pragma once

#include <optional>
#include <vector>

#include "server/daemon/schedule/options.h"

namespace transcoded::schedule {

// What a claim finds too little of, among the things that tasks hold until they end.
enum class Shortage { kNone, kDeviceMemory, kSessions, kHostMemory };

// `claim` must come from a Placer's choice, so that its host memory is known.
Shortage ShortageOf(const MachineLoad& machine, const ResourceClaim& claim, Seconds now);

// Chooses among the claims that a task could make, for one pass over the queue from its front. Not
// thread-safe.
class Placer {
 public:
  struct Choice {
    ResourceClaim claim;
    int threads = 1;
    Seconds time = 0;  // To the finish, any wait included.
  };

  // `queue_delay` is how long the `queued` tasks would keep the machine busy.
  Placer(const MachineLoad& machine, Seconds now, size_t queued, Seconds queue_delay);

  // The claim to start now. None when all devices are full, or when waiting would finish sooner.
  std::optional<Choice> Choose(const std::vector<ResourceClaim>& claims);

  // The claim that would finish first if the task were next in line for room.
  Choice BestAfterWaiting(const std::vector<ResourceClaim>& claims) const;

  // The claims that could start now if it were not for a Shortage, the soonest to finish first.
  std::vector<Choice> ListShort(const std::vector<ResourceClaim>& claims) const;

  // Closes what a task lacks to those behind it, or a large task would starve.
  void KeepRoomFor(const std::vector<Choice>& short_choices);

 private:
  bool HasPlace(const ResourceClaim& claim) const;
  bool HasRoom(const ResourceClaim& claim) const;
  bool HasTime(const ResourceClaim& claim) const;
  bool HasBatchTime(const ResourceClaim& claim, Resource resource) const;
  bool DelaysTheEnd(const ResourceClaim& claim) const;
  bool IsPreferred(const PlacementOption& option, const PlacementOption& other) const;
  int WantedThreads(const ResourceClaim& claim) const;
  int Threads(const ResourceClaim& claim) const;
  Choice Estimate(const ResourceClaim& claim) const;

  const MachineLoad& machine_;
  Seconds now_;
  size_t queued_;
  Seconds queue_delay_;
  Seconds horizon_;  // When all the work would end, were it spread evenly.
  // What a task further ahead is waiting for.
  bool sessions_awaited_ = false;
  bool host_memory_awaited_ = false;
  bool time_awaited_ = false;
  std::vector<bool> memory_awaited_;
  std::vector<Choice> open_;  // Kept only for its allocation.
};

}  // namespace transcoded::schedule

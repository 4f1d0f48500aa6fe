#pragma once

#include <cstdint>
#include <vector>

#include "server/daemon/schedule/placer.h"

namespace transcoded::schedule {

// A running task that may be stopped for another's sake.
struct Preemptible {
  uint64_t key = 0;
  const ResourceClaim* claim = nullptr;
};

// The first of `candidates` that must stop to end every Shortage of `claim`, passing over those
// that hold nothing that it lacks. Empty when they hold too little.
std::vector<uint64_t> ChooseVictims(MachineLoad machine, const ResourceClaim& claim,
                                    std::vector<Preemptible> candidates, Seconds now);

}  // namespace transcoded::schedule

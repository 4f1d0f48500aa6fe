#pragma once

#include <vector>

#include "server/daemon/schedule/load.h"
#include "server/daemon/schedule/options.h"

namespace transcoded::schedule {

inline constexpr int kMaxParts = 1000;
// Each part that is queued or running holds descriptors.
inline constexpr int kMaxPartsInFlight = 256;

// How to cut a job's video into parts of equal length.
struct PartLayout {
  int parts = 1;
  int at_once = 1;                   // How many fit in the room that is free now.
  int max_in_flight = 1;             // How many to keep queued or running.
  int threads = 0;                   // For each; zero leaves it to the scheduler.
  Encoders encoders;                 // Those that every part must use.
  std::vector<DeviceIndex> devices;  // Those with room for a part.
  Seconds estimated_time = 0;
};

// The fewest parts that fill the free room of the job's bottleneck; one when there is none.
// `options` are those of the whole job, and not empty.
PartLayout ChoosePartLayout(const MachineLoad& machine, const Demand& demand,
                            const std::vector<PlacementOption>& options, int max_parts);

// What each of a split job's tasks asks for.
Demand VideoPartDemand(Demand whole, const PartLayout& split);
Demand NoDecodeDemand(const Demand& whole, const PartLayout& split);
// An analysis or a join.
Demand CpuOnlyDemand(const Demand& whole);

}  // namespace transcoded::schedule

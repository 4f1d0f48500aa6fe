#pragma once

#include <vector>

#include "server/daemon/schedule/placer.h"

namespace transcoded {

// One video task of a live channel. Each decodes the whole stream.
struct LiveShare {
  std::vector<int> encodes;  // Positions in the channel's work, in order.
  Demand demand;
};

// A single share, unless no one card has the encoders left for all of a ladder and several have
// them together. Empty while that depends on a device that is starting.
absl::StatusOr<std::vector<LiveShare>> SpreadLive(const MachineLoad& machine, const Demand& demand,
                                                  Seconds now);

}  // namespace transcoded

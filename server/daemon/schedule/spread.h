#pragma once

#include <vector>

#include "server/daemon/schedule/options.h"

namespace transcoded::schedule {

// One video task of a live channel. Each decodes the whole stream.
struct RenditionGroup {
  std::vector<int> encodes;  // Positions in the channel's work, in order.
  Demand demand;
};

// A single group, unless no one card has the encoders left for all of a ladder and several have
// them together. Empty while that depends on a device that is starting.
absl::StatusOr<std::vector<RenditionGroup>> SpreadLive(const MachineLoad& machine,
                                                       const Demand& demand, Seconds now);

}  // namespace transcoded::schedule

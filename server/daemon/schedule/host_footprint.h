#pragma once

#include <cstdint>

#include "server/daemon/schedule/route.h"
#include "server/daemon/schedule/work.h"

namespace transcoded::schedule {

// The host's memory that a task takes at its peak.
struct HostFootprint {
  int64_t bytes = 0;
  int64_t bytes_per_thread = 0;

  int64_t With(int threads) const { return bytes + threads * bytes_per_thread; }
};

// From the peaks of the software codecs, measured. Work without video counts as nothing.
HostFootprint EstimateFootprint(const Work& work, const Route& route);

}  // namespace transcoded::schedule

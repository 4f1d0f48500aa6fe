#pragma once

#include <string>

#include "server/daemon/schedule/work.h"

namespace transcoded::fleet {

// Something that a GPU was found to do wrongly. What it made with that before is not to be trusted.
struct CardFailure {
  static constexpr char kWholeCard[] = "the whole card";

  std::string device;
  std::string feature;  // A FeatureName, or kWholeCard.
  Seconds found_at;     // By SteadyNow, the last time that it went from working to failing.
};

}  // namespace transcoded::fleet

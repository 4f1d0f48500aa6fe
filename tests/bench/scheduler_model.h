#pragma once

#include <cstdint>
#include <vector>

#include "server/daemon/schedule/cost.h"
#include "server/daemon/schedule/work.h"

namespace transcoded {

// A machine and a batch of jobs on a virtual clock. The true costs are hidden from the policies.
struct Scenario {
  struct Truth {
    bool possible = false;  // Whether the card has the codecs.
    schedule::PerResource seconds{};
    int sessions = 0;
  };

  double cores = 0;
  std::vector<schedule::Card> cards;
  std::vector<schedule::Work> jobs;
  std::vector<std::vector<Truth>> truth;  // By job, then by card.
};

// True costs are up to 30% off the scheduler's first estimates. With `equal_cards` all cards are
// off alike, so that one can be compared with several.
Scenario MakeScenario(std::vector<schedule::Card> cards, int jobs, uint32_t seed,
                      bool equal_cards = false);

// No schedule finishes sooner than this.
Seconds LowerBound(const Scenario& scenario);

// The time that the longest job takes alone on its best card.
Seconds LongestJob(const Scenario& scenario);

// Each returns the time at which the last job ends.
Seconds RunScheduler(const Scenario& scenario);
Seconds RunRoundRobin(const Scenario& scenario);
Seconds RunLeastPixels(const Scenario& scenario);

}  // namespace transcoded

// Runs the real scheduler on a virtual clock, beside two simpler policies. See docs/scheduling.md.
//
// With --check it leaves out the one figure that depends on this machine's speed, and fails if
// another misses its target.

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <deque>
#include <string_view>

#include "server/daemon/schedule/scheduler.h"
#include "tests/bench/scheduler_model.h"
#include "tests/unit/server/cards.h"

namespace transcoded {
namespace {

constexpr int kJobs = 1000;

std::vector<schedule::Card> MixedCards() {
  return {T4(), T4(), A10(), L4(), L40s(), H100(), Rtx3060(), Rtx4070()};
}

bool CompareMixed(uint32_t seeds) {
  std::printf("%d mixed jobs on eight mixed cards: finish over the lower bound\n", kJobs);
  std::printf("seed  bound (s)  scheduler  least-pixels  round-robin\n");
  bool met = true;
  for (uint32_t seed = 1; seed <= seeds; ++seed) {
    const Scenario scenario = MakeScenario(MixedCards(), kJobs, seed);
    const Seconds bound = LowerBound(scenario);
    const double ratio = RunScheduler(scenario) / bound;
    std::printf("%4u  %9.1f  %9.3f  %12.3f  %11.3f\n", seed, bound, ratio,
                RunLeastPixels(scenario) / bound, RunRoundRobin(scenario) / bound);
    met &= ratio >= 1 && ratio <= 1.10;
  }
  return met;
}

bool CompareEqual(uint32_t seeds) {
  std::printf("\nEight L4s over one, and the most that the longest job allows\n");
  std::printf("seed  gain  most\n");
  bool met = true;
  for (uint32_t seed = 1; seed <= seeds; ++seed) {
    const Scenario eight = MakeScenario(std::vector(8, L4()), kJobs, seed, /*equal_cards=*/true);
    const Seconds on_one = RunScheduler(MakeScenario({L4()}, kJobs, seed, /*equal_cards=*/true));
    const double gain = on_one / RunScheduler(eight);
    std::printf("%4u  %4.2f  %4.2f\n", seed, gain, std::min(8.0, on_one / LongestJob(eight)));
    met &= gain >= 7.5;
  }
  std::printf("\n");
  return met;
}

// All of the scheduler's work for one task: queueing, placing, learning and releasing.
void TimePlacement(const char* label, size_t running, size_t queued) {
  constexpr int kDevices = 64;
  constexpr schedule::TaskId kPlacements = 20'000;
  const std::vector<schedule::Card> cards = MixedCards();
  const Scenario scenario = MakeScenario(cards, kJobs, 1);
  Seconds now = 0;
  schedule::Scheduler scheduler(256, [&] { return now; });
  for (int i = 0; i < kDevices; ++i) {
    const schedule::DeviceIndex device = scheduler.AddGpu();
    scheduler.Describe(device, cards[i % cards.size()]);
    scheduler.SetAvailability(device, schedule::Availability::kServing);
  }
  scheduler.SetAvailability(schedule::kCpuDevice, schedule::Availability::kServing);
  std::deque<schedule::Lease> leases;
  schedule::TaskId submitted = 0;
  const std::clock_t start = std::clock();
  while (submitted - scheduler.queued() < kPlacements) {
    now += 0.03;
    for (; scheduler.queued() <= queued; ++submitted) {
      scheduler.Enqueue(submitted, {.work = scenario.jobs[submitted % kJobs]});
    }
    for (auto& decision : scheduler.Dispatch()) leases.push_back(*std::move(decision.lease));
    if (leases.size() > running || scheduler.queued() > 0) {
      leases.front().Finished();
      leases.pop_front();
    }
  }
  const double microseconds = 1e6 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  std::printf("A placement among %d devices, %s: %.1f us of CPU time\n", kDevices, label,
              microseconds / static_cast<double>(submitted - scheduler.queued()));
}

}  // namespace
}  // namespace transcoded

int main(int argc, char** argv) {
  const bool check = argc > 1 && std::string_view(argv[1]) == "--check";
  const uint32_t seeds = check ? 2 : 30;
  const bool mixed = transcoded::CompareMixed(seeds);
  const bool equal = transcoded::CompareEqual(seeds);
  if (check) return mixed && equal ? 0 : 1;
  transcoded::TimePlacement("64 tasks running", 64, 0);
  transcoded::TimePlacement("all full and 1,000 tasks queued", 0, 1000);
  return 0;
}

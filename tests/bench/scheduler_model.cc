#include "tests/bench/scheduler_model.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <list>
#include <numeric>
#include <optional>
#include <random>

#include "server/daemon/schedule/scheduler.h"
#include "tests/unit/server/cards.h"

namespace transcoded {
namespace {

constexpr Seconds kNever = std::numeric_limits<Seconds>::infinity();
constexpr double kHostCores = 32;

// The resources of all cards in one list, with the cores last. The cards have no CUDA encoder.
size_t Slot(const Scenario& scenario, size_t card, schedule::Resource resource) {
  return resource >= schedule::kCores ? 2 * scenario.cards.size() : 2 * card + resource;
}

std::vector<double> Capacities(const Scenario& scenario) {
  std::vector<double> units;
  for (const schedule::Card& card : scenario.cards) {
    units.push_back(card.decoder_engines);
    units.push_back(card.encoder_engines);
  }
  units.push_back(scenario.cores);
  return units;
}

Seconds TimeAlone(const Scenario::Truth& truth, const schedule::Card& card, double threads) {
  const double engines = std::max(1, std::min(truth.sessions, card.encoder_engines));
  return schedule::kTaskOverhead +
         std::max({truth.seconds[schedule::kNvdec], truth.seconds[schedule::kNvenc] / engines,
                   truth.seconds[schedule::kCores] / threads});
}

schedule::Work RandomJob(std::mt19937& random) {
  const auto pick = [&](std::initializer_list<double> weights) {
    return std::discrete_distribution<size_t>(weights)(random);
  };
  const Seconds duration = 2 * std::pow(150, std::uniform_real_distribution<>()(random));
  const int source = std::array{720, 1080, 2160}[pick({25, 65, 10})];
  const char* codec = std::array{"h264", "hevc", "av1"}[pick({60, 25, 15})];
  const int effort = static_cast<int>(pick({10, 30, 40, 10, 10}));
  schedule::Work work{
      Stage(pick({70, 30}) == 0 ? "h264" : "hevc", source, duration), {}, duration, 1};
  const std::array<std::vector<int>, 4> outputs = {{{source}, {720}, {360}, {720, 480, 360}}};
  for (const int height : outputs[pick({40, 25, 20, 15})]) {
    work.encodes.push_back(Stage(codec, height, duration, effort));
  }
  return work;
}

// Runs started jobs as a driver and a kernel would: each pool is shared fairly among its users.
class Machine {
 public:
  struct Run {
    size_t card;
    const Scenario::Truth* truth;
    Seconds alone;
    std::optional<schedule::Lease> lease;
    double left = 1;
    schedule::PerResource
        limits{};  // The speed that each resource allows it, as a part of its speed alone.

    double share(schedule::Resource resource) const { return truth->seconds[resource] / alone; }
    double speed() const { return *std::min_element(limits.begin(), limits.end()); }
  };

  explicit Machine(const Scenario& scenario) : scenario_(scenario) {}

  void Start(size_t job, size_t card, double threads,
             std::optional<schedule::Lease> lease = std::nullopt) {
    const Scenario::Truth& truth = scenario_.truth[job][card];
    runs_.push_back(
        {card, &truth, TimeAlone(truth, scenario_.cards[card], threads), std::move(lease)});
  }

  Run FinishNext() {
    Share();
    const auto remaining = [](const Run& run) { return run.left * run.alone / run.speed(); };
    const auto first = std::min_element(
        runs_.begin(), runs_.end(), [&](auto& a, auto& b) { return remaining(a) < remaining(b); });
    const Seconds step = remaining(*first);
    now_ += step;
    for (Run& run : runs_) run.left = std::max(0.0, run.left - step * run.speed() / run.alone);
    Run finished = std::move(*first);
    runs_.erase(first);
    return finished;
  }

  bool busy() const { return !runs_.empty(); }
  Seconds now() const { return now_; }

 private:
  // What a job cannot use of one pool, being held back by another, goes to the others.
  void Share() {
    constexpr int kRounds = 6;
    const std::vector<double> units = Capacities(scenario_);
    for (Run& run : runs_) run.limits.fill(1);
    for (int round = kRounds; round > 0; --round) {
      for (const schedule::Resource resource : schedule::kResources) {
        std::vector<std::vector<Run*>> users(units.size());
        for (Run& run : runs_) {
          // The last round only lowers speeds, so that no pool ends up overbooked.
          if (round > 1) run.limits[resource] = 1;
          if (run.share(resource) > 0) users[Slot(scenario_, run.card, resource)].push_back(&run);
        }
        for (size_t i = 0; i < units.size(); ++i) Divide(units[i], resource, users[i]);
      }
    }
  }

  static void Divide(double units, schedule::Resource resource, std::vector<Run*>& users) {
    const auto want = [&](const Run* run) { return run->share(resource) * run->speed(); };
    std::sort(users.begin(), users.end(), [&](Run* a, Run* b) { return want(a) < want(b); });
    for (size_t i = 0; i < users.size(); ++i) {
      const double part = units / static_cast<double>(users.size() - i);
      double& limit = users[i]->limits[resource];
      if (want(users[i]) > part) limit = part / users[i]->share(resource);
      units -= want(users[i]);
    }
  }

  const Scenario& scenario_;
  std::list<Run> runs_;
  Seconds now_ = 0;
};

// Gives each job to a card on arrival. A card runs as many at once as it has engines, plus one.
template <typename ChooseCard>
Seconds RunWithQueuePerCard(const Scenario& scenario, ChooseCard choose) {
  std::vector<std::deque<size_t>> queues(scenario.cards.size());
  for (size_t job = 0; job < scenario.jobs.size(); ++job) queues[choose(job)].push_back(job);
  Machine machine(scenario);
  const auto start_next = [&](size_t card) {
    if (queues[card].empty()) return;
    machine.Start(queues[card].front(), card, scenario.cores);
    queues[card].pop_front();
  };
  for (size_t i = 0; i < queues.size(); ++i) {
    const schedule::Card& card = scenario.cards[i];
    for (int n = 0; n <= card.decoder_engines + card.encoder_engines; ++n) start_next(i);
  }
  while (machine.busy()) start_next(machine.FinishNext().card);
  return machine.now();
}

}  // namespace

Scenario MakeScenario(std::vector<schedule::Card> cards, int jobs, uint32_t seed,
                      bool equal_cards) {
  std::mt19937 random(seed);
  Scenario scenario{.cores = kHostCores, .cards = std::move(cards)};
  const auto errors = [&](double most) {
    std::uniform_real_distribution<> error(-most, most);
    return schedule::PerResource{error(random), error(random), error(random)};
  };
  std::vector<schedule::PerResource> job_errors;
  for (int i = 0; i < jobs; ++i) {
    scenario.jobs.push_back(RandomJob(random));
    job_errors.push_back(errors(0.15));
  }
  scenario.truth.resize(jobs);
  const schedule::PerResource common = errors(0.15);
  for (const schedule::Card& card : scenario.cards) {
    schedule::PerResource card_error = equal_cards ? common : errors(0.15);
    card_error[schedule::kCores] = common[schedule::kCores];
    for (int job = 0; job < jobs; ++job) {
      const schedule::Work& work = scenario.jobs[job];
      const schedule::Route route = schedule::ChooseRoute(work, card, card, schedule::kMaxEncodes);
      const schedule::Cost cost = schedule::EstimateCost(work, route, card, card);
      Scenario::Truth truth{route.sessions() > 0 || work.encodes[0].codec != "av1", cost.seconds,
                            cost.sessions};
      for (const schedule::Resource resource : schedule::kResources) {
        truth.seconds[resource] *= 1 + card_error[resource] + job_errors[job][resource];
      }
      scenario.truth[job].push_back(truth);
    }
  }
  return scenario;
}

// Put any price on each resource. Every job costs at least its price on its cheapest card, and
// the machine earns at most the sum of its prices a second: the ratio bounds the finish. Raising
// the prices of what is overbooked brings this to the optimum of the fractional schedule.
Seconds LowerBound(const Scenario& scenario) {
  constexpr int kRounds = 3000;
  const std::vector<double> units = Capacities(scenario);
  std::vector<double> prices(units.size(), 1);
  Seconds bound = LongestJob(scenario);
  for (int round = 1; round <= kRounds; ++round) {
    std::vector<double> booked(units.size());
    for (const std::vector<Scenario::Truth>& job : scenario.truth) {
      size_t cheapest = 0;
      double least = kNever;
      for (size_t card = 0; card < job.size(); ++card) {
        double price = 0;
        for (const schedule::Resource resource : schedule::kResources) {
          price += job[card].seconds[resource] * prices[Slot(scenario, card, resource)];
        }
        if (job[card].possible && price < least) std::tie(least, cheapest) = std::pair(price, card);
      }
      for (const schedule::Resource resource : schedule::kResources) {
        booked[Slot(scenario, cheapest, resource)] += job[cheapest].seconds[resource];
      }
    }
    const Seconds time = std::inner_product(booked.begin(), booked.end(), prices.begin(), 0.0) /
                         std::inner_product(units.begin(), units.end(), prices.begin(), 0.0);
    bound = std::max(bound, time);
    for (size_t i = 0; i < units.size(); ++i) {
      if (units[i] == 0) continue;
      const double excess = std::clamp(booked[i] / units[i] / time - 1, -1.0, 1.0);
      prices[i] *= std::exp(0.3 * excess / std::sqrt(round));
    }
  }
  return bound;
}

Seconds LongestJob(const Scenario& scenario) {
  Seconds longest = 0;
  for (const std::vector<Scenario::Truth>& job : scenario.truth) {
    Seconds best = kNever;
    for (size_t card = 0; card < job.size(); ++card) {
      best = std::min(best, TimeAlone(job[card], scenario.cards[card], scenario.cores));
    }
    longest = std::max(longest, best);
  }
  return longest;
}

Seconds RunScheduler(const Scenario& scenario) {
  Seconds now = 0;
  schedule::Scheduler scheduler(scenario.cores, [&] { return now; });
  scheduler.SetAvailability(schedule::kCpuDevice, schedule::Availability::kServing);
  for (const schedule::Card& card : scenario.cards) {
    const schedule::DeviceIndex device = scheduler.AddGpu();
    scheduler.Describe(device, card);
    scheduler.SetAvailability(device, schedule::Availability::kServing);
  }
  for (size_t job = 0; job < scenario.jobs.size(); ++job) {
    scheduler.Enqueue(job, {.work = scenario.jobs[job]});
  }
  Machine machine(scenario);
  while (true) {
    for (schedule::Scheduler::Decision& decision : scheduler.Dispatch()) {
      const schedule::Placement placement = decision.lease.value().placement();
      if (!scenario.truth[decision.task].at(placement.device - 1).possible) return kNever;
      machine.Start(decision.task, placement.device - 1, placement.cpu_threads,
                    *std::move(decision.lease));
    }
    if (!machine.busy()) return scheduler.queued() == 0 ? now : kNever;
    Machine::Run finished = machine.FinishNext();
    now = machine.now();
    finished.lease->Finished();
  }
}

// The two peers are given the benefit of knowing which cards have NVENC for the codec.
Seconds RunRoundRobin(const Scenario& scenario) {
  size_t card = 0;
  return RunWithQueuePerCard(scenario, [&](size_t job) {
    do {
      card = (card + 1) % scenario.cards.size();
    } while (scenario.truth[job][card].sessions == 0);
    return card;
  });
}

Seconds RunLeastPixels(const Scenario& scenario) {
  std::vector<double> pixels(scenario.cards.size());
  return RunWithQueuePerCard(scenario, [&](size_t job) {
    std::optional<size_t> best;
    for (size_t card = 0; card < pixels.size(); ++card) {
      if (scenario.truth[job][card].sessions > 0 && (!best || pixels[card] < pixels[*best])) {
        best = card;
      }
    }
    for (const schedule::VideoStage& stage : scenario.jobs[job].encodes) {
      pixels[*best] += stage.frames * stage.width * stage.height;
    }
    return *best;
  });
}

}  // namespace transcoded

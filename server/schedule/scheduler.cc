#include "server/schedule/scheduler.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/errors.h"
#include "base/status_macros.h"

namespace transcoded {
namespace {

// How many tasks that cannot start are looked past, among those that name the same device.
constexpr int kLookahead = 32;

// NVML's readings cover up to a second that has already gone by.
constexpr Seconds kReadingLag = 2;

// How long a learned limit holds. With nothing of ours running, no finish will make room, so the
// only way to notice that another program has gone is to try again soon.
constexpr Seconds kCeilingLife = 10;
constexpr Seconds kRetryPause = 0.3;

double Sum(const PerResource& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

}  // namespace

void Lease::Releaser::operator()(Scheduler* scheduler) const {
  scheduler->Advance();
  scheduler->machine_.Book(scheduler->running_.at(key).claim, -1);
  scheduler->running_.erase(key);
}

void Lease::Finished() {
  scheduler_->Advance();
  scheduler_->Learn(scheduler_->running_.at(key()));
}

void Lease::RefusedMemory() {
  DeviceLoad& device = scheduler_->machine_.devices[placement_.device];
  const int64_t others =
      device.memory_bytes - scheduler_->running_.at(key()).claim.option.cost.memory_bytes;
  device.memory_ceiling = {others, scheduler_->clock_() + kRetryPause * (others > 0 ? 10 : 1)};
}

bool Lease::RefusedSession(bool idle_sessions) {
  MachineLoad& machine = scheduler_->machine_;
  DeviceLoad& device = machine.devices[placement_.device];
  if (!std::exchange(device.card->shares_session_cap, true)) {
    machine.capped_sessions += device.sessions;
  }
  const int others = machine.capped_sessions - placement_.route.sessions();
  const bool is_the_cap = others > 0 && !idle_sessions;
  machine.session_cap = {others, scheduler_->clock_() + (is_the_cap ? kCeilingLife : kRetryPause)};
  return others == 0 && !idle_sessions;
}

Scheduler::Scheduler(double cores, std::function<Seconds()> clock)
    : clock_(std::move(clock)), now_(clock_()) {
  machine_.cores.units = cores;
  machine_.devices.push_back({.card = Card{}, .availability_since = now_});
}

DeviceIndex Scheduler::AddGpu() {
  machine_.devices.push_back({.availability_since = clock_()});
  ++epoch_;
  return static_cast<DeviceIndex>(machine_.devices.size()) - 1;
}

void Scheduler::Describe(DeviceIndex index, Card card) {
  DeviceLoad& device = machine_.devices[index];
  device.nvdec.units = card.decoder_engines;
  device.nvenc.units = card.encoder_engines;
  if (!device.card) device.memory_budget = card.memory_bytes;
  if (device.card && device.card->shares_session_cap) card.shares_session_cap = true;
  device.card = std::move(card);
  ++epoch_;
}

void Scheduler::SetAvailability(DeviceIndex index, Availability availability) {
  DeviceLoad& device = machine_.devices[index];
  if (std::exchange(device.availability, availability) == availability) return;
  device.availability_since = clock_();
  ++epoch_;
}

void Scheduler::Observe(DeviceIndex index, const CardReading& reading) {
  DeviceLoad& device = machine_.devices[index];
  // Only a reading with none of our own work in it can show that others' has grown.
  const bool idle = device.tasks == 0 && clock_() > device.last_active + kReadingLag;
  const auto update = [&](Pool& pool, double busy) {
    pool.foreign = std::clamp(busy, 0.0, idle ? 1.0 : pool.foreign);
  };
  update(device.nvdec, reading.decoder_busy);
  update(device.nvenc, reading.encoder_busy);
  device.memory_budget =
      idle ? reading.free_memory_bytes : std::max(device.memory_budget, reading.free_memory_bytes);
}

void Scheduler::Enqueue(TaskId task, Demand demand) {
  queue_.insert_or_assign(task, Waiting{.demand = std::move(demand)});
}

void Scheduler::Withdraw(TaskId task) { queue_.erase(task); }

std::vector<Scheduler::Decision> Scheduler::Dispatch() {
  std::vector<Decision> decisions;
  if (queue_.empty()) return decisions;
  Advance();
  // Patience with a starting device runs out by the clock alone.
  if (std::any_of(machine_.devices.begin(), machine_.devices.end(), [](const DeviceLoad& device) {
        return device.availability == Availability::kStarting;
      })) {
    ++epoch_;
  }
  DispatchQueue(/*live=*/true, decisions);
  DispatchQueue(/*live=*/false, decisions);
  return decisions;
}

void Scheduler::DispatchQueue(bool live, std::vector<Decision>& decisions) {
  Placer placer(machine_, now_, QueueDelay());
  std::vector<int> passed_over(machine_.devices.size() + 1);
  const auto decide = [&](Waiting& waiting) -> std::optional<absl::StatusOr<Lease>> {
    if (absl::Status status = RefreshOptions(waiting); !status.ok()) return status;
    if (const auto choice = placer.Choose(waiting.demand, waiting.options)) {
      return Start(*choice, waiting.options.size());
    }
    const auto serving = [&](const Option& option) {
      return machine_.devices[option.device].availability == Availability::kServing &&
             machine_.devices[option.decode_device].availability == Availability::kServing;
    };
    if (live && !waiting.options.empty() &&
        std::all_of(waiting.options.begin(), waiting.options.end(), serving)) {
      return Error(kNoCapacity, "no device has room for another live stream");
    }
    return std::nullopt;
  };
  for (auto next = queue_.begin(); next != queue_.end();) {
    const auto entry = next++;
    const Demand& demand = entry->second.demand;
    if (demand.live != live) continue;
    int& passed = passed_over[demand.device.value_or(-1) + 1];
    if (!live && passed >= kLookahead) continue;
    if (auto lease = decide(entry->second)) {
      decisions.push_back({entry->first, *std::move(lease)});
      queue_.erase(entry);
    } else {
      ++passed;
    }
  }
}

absl::StatusOr<std::optional<Placement>> Scheduler::Preview(const Demand& demand) {
  Advance();
  ASSIGN_OR_RETURN(const std::vector<Option> options, ListOptions(machine_, demand, now_));
  if (options.empty()) return std::nullopt;
  Placer placer(machine_, now_, QueueDelay());
  if (const auto choice = placer.Choose(demand, options)) {
    return MakePlacement(*choice, options.size());
  }
  Placement placement = MakePlacement(placer.BestAfterWaiting(demand, options), options.size());
  if (machine_.devices[placement.device].availability != Availability::kServing) {
    return std::nullopt;
  }
  if (demand.live) return Error(kNoCapacity, "no device has room for another live stream");
  placement.must_wait = true;
  return placement;
}

// Moves the running tasks forward at the pace that the load has allowed since the last change.
void Scheduler::Advance() {
  const Seconds elapsed = clock_() - now_;
  if (elapsed <= 0) return;
  now_ += elapsed;
  machine_.cores.backlog = 0;
  for (DeviceLoad& device : machine_.devices) {
    device.nvdec.backlog = device.nvenc.backlog = 0;
    if (device.tasks > 0) device.last_active = now_;
  }
  for (auto& [key, task] : running_) {
    if (task.claim.live) continue;
    const PerResource times = machine_.StageTimes(task.claim, task.threads, /*booked=*/true);
    task.progress[Slowest(times)] += elapsed / RunTime(times);
    // The longer a task is overdue, the less it is expected to end soon.
    const double left = std::max(std::abs(1 - Sum(task.progress)), 0.05);
    for (const Resource resource : kResources) {
      machine_.pool(task.claim.option, resource).backlog += left * task.claim.seconds[resource];
    }
  }
}

absl::Status Scheduler::RefreshOptions(Waiting& waiting) {
  if (waiting.options_epoch == epoch_) return absl::OkStatus();
  ASSIGN_OR_RETURN(waiting.options, ListOptions(machine_, waiting.demand, now_));
  waiting.options_epoch = epoch_;
  if (waiting.size > 0 || waiting.options.empty() || waiting.demand.live) return absl::OkStatus();
  waiting.size = std::numeric_limits<Seconds>::infinity();
  for (const Option& option : waiting.options) {
    const PerResource& seconds = option.cost.seconds;
    waiting.size = std::min(waiting.size, RunTime({seconds[kNvdec], seconds[kNvenc],
                                                   seconds[kCores] / machine_.cores.units}));
  }
  typical_size_ += (waiting.size - typical_size_) * (typical_size_ > 0 ? 0.05 : 1);
  return absl::OkStatus();
}

// A task that waits for a faster device delays those behind it, so the whole queue counts.
Seconds Scheduler::QueueDelay() const {
  double lanes = 0;
  for (const DeviceLoad& device : machine_.devices) {
    if (device.availability == Availability::kServing) lanes += device.nvenc.units;
  }
  const auto others = static_cast<double>(std::max<size_t>(queue_.size(), 1) - 1);
  return others * typical_size_ / std::max(lanes, 1.0);
}

Placement Scheduler::MakePlacement(const Placer::Choice& choice, size_t candidates) const {
  // The cores are divided among the tasks that use them now and those about to.
  const double sharers = machine_.cores.load + std::max<double>(1, queue_.size());
  const Option& option = choice.claim.option;
  double threads = machine_.cores.units / sharers;
  if (choice.claim.live) threads = std::max(threads, 2 * choice.claim.share[kCores]);
  return {.device = option.device,
          .decode_device = option.decode_device,
          .route = option.route,
          .cpu_threads = static_cast<int>(std::ceil(std::min(threads, machine_.cores.units))),
          .estimated_time = choice.time,
          .candidates = static_cast<int>(candidates)};
}

Lease Scheduler::Start(const Placer::Choice& choice, size_t candidates) {
  const Placement placement = MakePlacement(choice, candidates);
  const Claim& claim = choice.claim;
  machine_.Book(claim, +1);
  for (const Resource resource : kResources) {
    if (!claim.live) machine_.pool(claim.option, resource).backlog += claim.seconds[resource];
  }
  machine_.devices[placement.device].last_turn = ++turns_;
  machine_.devices[placement.device].last_active = now_;
  running_.emplace(turns_, Running{claim, placement.cpu_threads});
  return {this, turns_, placement};
}

// A task that ends with a progress of 1.3 took 30% longer than its pace-setting stage should have.
void Scheduler::Learn(const Running& task) {
  constexpr double kMaxError = 8;
  constexpr double kMaxWeight = 0.25;
  constexpr Seconds kFullWeightWork = 2;  // Below this, the time says more about overheads.
  if (task.claim.live || task.claim.own_worker || Sum(task.progress) <= 0) return;
  const Resource resource = Slowest(task.progress);
  const Seconds estimate = task.claim.option.cost.seconds[resource];
  if (estimate <= 0) return;
  const double seen = std::clamp(Sum(task.progress) * task.claim.seconds[resource] / estimate,
                                 1 / kMaxError, kMaxError);
  const double weight = kMaxWeight * std::min(1.0, estimate / kFullWeightWork);
  double& slowness = machine_.pool(task.claim.option, resource).slowness;
  slowness *= std::pow(seen / slowness, weight);
}

}  // namespace transcoded

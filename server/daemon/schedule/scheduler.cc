#include "server/daemon/schedule/scheduler.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <utility>

#include "base/errors.h"
#include "base/status_macros.h"
#include "server/daemon/schedule/preemption.h"

namespace transcoded::schedule {
namespace {

// NVML's readings cover up to a second that has already gone by.
constexpr Seconds kReadingLag = 2;

// How long a learned limit holds. With nothing of ours running, no finish will make room, so the
// only way to notice that another program has gone is to try again soon.
constexpr Seconds kLearnedLimitLife = 10;
constexpr Seconds kRetryPause = 0.3;

// More would only divide the same bandwidth further, and each holds memory.
constexpr int kMaxStalledPerClient = 32;

// Stopping a task throws its work away, so a brief stall is waited out.
constexpr Seconds kPreemptibleStall = 5;
// A slow input that is never given the time to arrive would never end.
constexpr int kMostPreemptions = 3;
// Long enough for a live task that has been refused to ask again.
constexpr Seconds kLiveReservation = 2;

double Sum(const PerResource& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

absl::Status NoRoomForLive() {
  return Error(kNoCapacity, "no device has room for another live stream");
}

Placement ToPlacement(const Placer::Choice& choice, size_t candidates) {
  const PlacementOption& option = choice.claim.option;
  return {option.device,  option.decode_device, option.route,
          choice.threads, choice.time,          static_cast<int>(candidates)};
}

}  // namespace

void Lease::Releaser::operator()(Scheduler* scheduler) const {
  scheduler->Advance();
  scheduler->SetStalled(scheduler->running_.at(key), false);
  scheduler->machine_.Book(scheduler->running_.at(key).claim, -1);
  // The cap that was learned may be too low for what is now free, so the driver is asked again.
  if (scheduler->running_.at(key).preempted && --scheduler->preempting_ == 0)
    scheduler->machine_.session_cap = {};
  scheduler->running_.erase(key);
}

int64_t Lease::host_bytes() const { return scheduler_->running_.at(key()).claim.host_bytes; }

bool Lease::preempted() const { return scheduler_->running_.at(key()).preempted; }

bool Lease::CanTakeSessions() const {
  return scheduler_->running_.at(key()).claim.live &&
         std::ranges::any_of(scheduler_->running_, [this](const auto& entry) {
           const ResourceClaim& claim = entry.second.claim;
           return !claim.live && scheduler_->machine_.CappedSessionsOf(claim.option) > 0;
         });
}

void Lease::SetStalled(bool stalled) {
  scheduler_->SetStalled(scheduler_->running_.at(key()), stalled);
}

void Lease::Finished() {
  scheduler_->Advance();
  scheduler_->Learn(scheduler_->running_.at(key()));
}

void Lease::RefusedMemory(bool being_freed) {
  DeviceLoad& device = scheduler_->machine_.devices[placement_.device];
  const int64_t others =
      device.memory_bytes - scheduler_->running_.at(key()).claim.option.cost.memory_bytes;
  const bool lasting = others > 0 && !being_freed;
  device.memory_limit = {others, scheduler_->clock_() + kRetryPause * (lasting ? 10 : 1)};
}

bool Lease::RefusedSession(bool idle_sessions) {
  MachineLoad& machine = scheduler_->machine_;
  DeviceLoad& device = machine.devices[placement_.device];
  if (!std::exchange(device.card->shares_session_cap, true)) {
    machine.capped_sessions += device.sessions;
  }
  const int others = machine.capped_sessions - placement_.route.sessions();
  const bool is_the_cap = others > 0 && !idle_sessions;
  machine.session_cap = {others,
                         scheduler_->clock_() + (is_the_cap ? kLearnedLimitLife : kRetryPause)};
  if (idle_sessions) machine.sessions_being_freed = machine.session_cap.until;
  if (scheduler_->running_.at(key()).claim.live)
    machine.sessions_kept_for_live = scheduler_->clock_() + kLiveReservation;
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
  device.cuda_cores.units = card.cuda_multiprocessors;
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
  const auto update = [&](ResourcePool& pool, double busy) {
    pool.foreign = std::clamp(busy, 0.0, idle ? 1.0 : pool.foreign);
  };
  update(device.nvdec, reading.decoder_busy);
  update(device.nvenc, reading.encoder_busy);
  device.memory_budget =
      idle ? reading.free_memory_bytes : std::max(device.memory_budget, reading.free_memory_bytes);
}

void Scheduler::ObserveHostMemory(int64_t available_bytes) {
  // The rest is for inspections, audio, and errors in the estimates.
  constexpr double kLeasable = 0.9;
  const auto budget = static_cast<int64_t>(available_bytes * kLeasable);
  HostMemoryLoad& memory = machine_.host_memory;
  // A task that was killed gives up its lease before its memory.
  const bool idle = memory.leased == 0 && clock_() > host_memory_last_leased_ + kReadingLag;
  idle_host_budget_ = idle ? budget : std::max(idle_host_budget_, budget);
  // Beside a live stream the machine is never idle, and other programs may grow meanwhile.
  memory.budget =
      memory.leased > 0 ? std::min(idle_host_budget_, budget + memory.leased) : idle_host_budget_;
}

void Scheduler::Enqueue(TaskId task, Demand demand) {
  queue_.Add(task, std::move(demand), clock_());
}

void Scheduler::Withdraw(TaskId task) { queue_.Remove(task); }

std::vector<Scheduler::Decision> Scheduler::Dispatch() {
  std::vector<Decision> decisions;
  bypassed_.clear();
  if (queue_.size() == 0) return decisions;
  Advance();
  // Patience with a starting device runs out by the clock alone.
  if (std::any_of(machine_.devices.begin(), machine_.devices.end(), [](const DeviceLoad& device) {
        return device.availability == Availability::kStarting;
      })) {
    ++epoch_;
  }
  ++passes_;
  live_awaits_victims_ = false;
  Placer placer(machine_, now_, queue_.size(), queue_.size() > 1 ? DrainTime() : 0);
  // Each task that leaves brings another into view.
  for (bool again = true; again;) {
    const std::vector<TaskQueue::Entry*> front = queue_.Front(DrainTime());
    const size_t queued = queue_.size();
    for (TaskQueue::Entry* task : front) {
      if (std::exchange(task->last_pass, passes_) == passes_) continue;
      if (auto lease = Decide(*task, placer)) {
        if (lease->ok()) queue_.OnStart(task->demand);
        decisions.push_back({task->id, *std::move(lease)});
        queue_.Remove(task->id);
      }
    }
    again = front.size() < queued && queue_.size() < queued;
  }
  return decisions;
}

// One of `claims`, or else their overflow to the CUDA encoder, or from it.
std::optional<Placer::Choice> Scheduler::Choose(const Demand& demand,
                                                const std::vector<ResourceClaim>& claims,
                                                Placer& placer) const {
  if (auto choice = placer.Choose(claims)) return choice;
  for (const auto overflow_of : {OverflowOf, LiveOverflowOf}) {
    std::vector<ResourceClaim> overflows;
    for (const ResourceClaim& claim : claims) {
      if (const auto overflow = overflow_of(machine_, demand, claim.option, now_))
        overflows.push_back(machine_.MakeClaim(*overflow, demand.live, demand.own_worker));
    }
    if (auto choice = placer.Choose(overflows)) return choice;
  }
  return std::nullopt;
}

std::optional<absl::StatusOr<Lease>> Scheduler::Decide(TaskQueue::Entry& task, Placer& placer) {
  if (task.claims_epoch != epoch_) {
    ASSIGN_OR_RETURN(task.claims, ListClaims(task.demand));
    task.claims_epoch = epoch_;
  }
  if (task.demand.remote_input && stalled_by_client_[task.demand.client] >= kMaxStalledPerClient)
    return std::nullopt;
  // What the victims free, one by one, must not go to another.
  if (live_awaits_victims_ && !task.demand.live && task.demand.role != TaskRole::kAuxiliary)
    return std::nullopt;
  if (const auto choice = Choose(task.demand, task.claims, placer)) return Start(*choice, task);
  if (preempting_ == 0) Preempt(FindVictims(task.demand, task.claims, placer));
  if (task.demand.live && preempting_ > 0 && !placer.ListShort(task.claims).empty()) {
    live_awaits_victims_ = true;
    machine_.sessions_kept_for_live = now_ + kLiveReservation;
    return std::nullopt;
  }
  if (task.demand.live && !task.claims.empty() &&
      std::all_of(task.claims.begin(), task.claims.end(),
                  [this](const ResourceClaim& claim) { return IsServing(claim); })) {
    return NoRoomForLive();
  }
  if (!task.demand.live) WaitForRoom(task, placer);
  return std::nullopt;
}

void Scheduler::WaitForRoom(const TaskQueue::Entry& task, Placer& placer) {
  std::vector<Placer::Choice> choices = placer.ListShort(task.claims);
  if (choices.empty()) return;
  if (preempting_ == 0 && (machine_.host_memory.leased_live > 0 || IsAnyStalled())) {
    std::erase_if(choices, [this](const Placer::Choice& choice) {
      return StillShortAfterActiveTasks(choice.claim);
    });
  }
  if (choices.empty()) bypassed_.insert(task.id);
  placer.KeepRoomFor(choices);
}

// Whether the claim would still not fit once every batch task that is making progress has ended.
bool Scheduler::StillShortAfterActiveTasks(const ResourceClaim& claim) const {
  std::vector<Preemptible> working;
  for (const auto& [key, task] : running_) {
    if (!task.claim.live && !IsLongStalled(task)) working.push_back({key, &task.claim});
  }
  return ChooseVictims(machine_, claim, std::move(working), now_).empty();
}

bool Scheduler::IsLongStalled(const Running& task) const {
  return task.stalled_since.value_or(now_) + kPreemptibleStall <= now_;
}

bool Scheduler::IsAnyStalled() const {
  return std::ranges::any_of(stalled_by_client_,
                             [](const auto& entry) { return entry.second > 0; });
}

// A live task may stop any batch task, and a batch task only a long stalled one that is no more
// urgent.
// Stalled ones go first, then the least urgent, then those that have done the least.
std::vector<uint64_t> Scheduler::FindVictims(const Demand& demand,
                                             const std::vector<ResourceClaim>& claims,
                                             const Placer& placer) const {
  if (!demand.live && (demand.preemptions > 0 || !IsAnyStalled())) return {};
  std::vector<Preemptible> candidates;
  for (const auto& [key, task] : std::views::reverse(running_)) {
    const bool gives_way = IsLongStalled(task) && task.priority <= demand.priority &&
                           task.preemptions < kMostPreemptions;
    if (!task.claim.live && (demand.live || gives_way)) candidates.push_back({key, &task.claim});
  }
  if (candidates.empty()) return {};
  std::ranges::stable_sort(candidates, {}, [this](const Preemptible& candidate) {
    const Running& task = running_.at(candidate.key);
    return std::pair(!task.stalled_since, task.priority);
  });
  for (const Placer::Choice& choice : placer.ListShort(claims)) {
    std::vector<uint64_t> victims = ChooseVictims(machine_, choice.claim, candidates, now_);
    if (!victims.empty()) return victims;
  }
  return {};
}

void Scheduler::Preempt(const std::vector<uint64_t>& victims) {
  for (const uint64_t key : victims) running_.at(key).preempted = true;
  preempting_ += static_cast<int>(victims.size());
}

absl::StatusOr<std::optional<Placement>> Scheduler::Preview(const Demand& demand) {
  Advance();
  ASSIGN_OR_RETURN(const std::vector<ResourceClaim> claims, ListClaims(demand));
  if (claims.empty()) return std::nullopt;
  Placer placer(machine_, now_, queue_.size() + 1, DrainTime());
  if (const auto choice = Choose(demand, claims, placer))
    return ToPlacement(*choice, claims.size());
  const Placer::Choice later = placer.BestAfterWaiting(claims);
  if (!IsServing(later.claim)) return std::nullopt;
  if (demand.live && FindVictims(demand, claims, placer).empty()) return NoRoomForLive();
  Placement placement = ToPlacement(later, claims.size());
  placement.must_wait = true;
  placement.estimated_time += DrainTime();
  return placement;
}

absl::StatusOr<std::optional<PartLayout>> Scheduler::LayOutParts(const Demand& demand,
                                                                 int max_parts) {
  Advance();
  ASSIGN_OR_RETURN(std::vector<PlacementOption> options, ListOptions(machine_, demand, now_));
  if (options.empty()) return std::nullopt;
  for (PlacementOption& option : options)
    option = OverflowOf(machine_, demand, option, now_).value_or(option);
  MachineLoad expected = machine_;
  const Placer placer(expected, now_, queue_.size(), /*queue_delay=*/0);
  for (const TaskQueue::Entry* task : queue_.Front(DrainTime())) {
    if (task->demand.priority < demand.priority) continue;
    const absl::StatusOr<std::vector<ResourceClaim>> claims = ListClaims(task->demand);
    if (claims.ok() && !claims->empty()) expected.Book(placer.BestAfterWaiting(*claims).claim, +1);
  }
  PartLayout split = ChoosePartLayout(expected, demand, options, max_parts);
  const bool could_spread = !demand.device && split.at_once < max_parts &&
                            split.encoders != Encoders{} &&
                            !std::ranges::all_of(demand.work.encodes, &VideoStage::IsJpeg);
  if (could_spread && IsCardExpected(machine_, now_)) return std::nullopt;
  return split;
}

// Moves the running tasks forward at the pace that the load has allowed since the last change.
void Scheduler::Advance() {
  const Seconds elapsed = clock_() - now_;
  if (elapsed <= 0) return;
  now_ += elapsed;
  if (machine_.host_memory.leased > 0) host_memory_last_leased_ = now_;
  machine_.cores.backlog = machine_.cores.longest = 0;
  for (DeviceLoad& device : machine_.devices) {
    for (ResourcePool* pool : {&device.nvdec, &device.nvenc, &device.cuda_cores})
      pool->backlog = pool->longest = 0;
    if (device.tasks > 0) device.last_active = now_;
  }
  for (auto& [key, task] : running_) {
    if (task.claim.live || task.stalled_since) continue;
    const PerResource times = machine_.StageTimes(task.claim, task.threads, /*booked=*/true);
    task.progress[Slowest(times)] += elapsed / RunTime(times);
    // The longer a task is overdue, the less it is expected to end soon.
    machine_.AddBacklog(task.claim, std::max(std::abs(1 - Sum(task.progress)), 0.05));
  }
}

absl::StatusOr<std::vector<ResourceClaim>> Scheduler::ListClaims(const Demand& demand) const {
  ASSIGN_OR_RETURN(const std::vector<PlacementOption> options, ListOptions(machine_, demand, now_));
  std::vector<ResourceClaim> claims;
  claims.reserve(options.size());
  for (const PlacementOption& option : options) {
    claims.push_back(machine_.MakeClaim(option, demand.live, demand.own_worker));
  }
  return claims;
}

bool Scheduler::IsServing(const ResourceClaim& claim) const {
  return machine_.devices[claim.option.device].availability == Availability::kServing &&
         machine_.devices[claim.option.decode_device].availability == Availability::kServing;
}

Seconds Scheduler::DrainTime() const { return machine_.Spread(queue_.total_size()); }

Lease Scheduler::Start(const Placer::Choice& choice, const TaskQueue::Entry& task) {
  const Placement placement = ToPlacement(choice, task.claims.size());
  const ResourceClaim& claim = choice.claim;
  machine_.Book(claim, +1);
  machine_.AddBacklog(claim, 1);
  machine_.devices[placement.device].last_turn = ++turns_;
  machine_.devices[placement.device].last_active = now_;
  running_.emplace(turns_, Running{.claim = claim,
                                   .threads = placement.cpu_threads,
                                   .client = task.demand.client,
                                   .priority = task.demand.priority,
                                   .preemptions = task.demand.preemptions});
  return {this, turns_, placement};
}

void Scheduler::SetStalled(Running& task, bool stalled) {
  if (task.stalled_since.has_value() == stalled) return;
  Advance();
  task.stalled_since = stalled ? std::optional(now_) : std::nullopt;
  task.has_stalled = true;
  stalled_by_client_[task.client] += stalled ? +1 : -1;
  machine_.SetStalled(task.claim, stalled);
}

// A task that ends with a progress of 1.3 took 30% longer than its pace-setting stage should have.
void Scheduler::Learn(const Running& task) {
  constexpr double kMaxError = 8;
  constexpr double kMaxWeight = 0.25;
  constexpr Seconds kFullWeightWork = 2;  // Below this, the time says more about overheads.
  if (task.claim.live || task.claim.own_worker || Sum(task.progress) <= 0) return;
  const TaskRole role = task.claim.option.role;
  if (role == TaskRole::kAuxiliary || role == TaskRole::kSegment || task.has_stalled) return;
  const Resource resource = Slowest(task.progress);
  const Seconds estimate = task.claim.option.cost.seconds[resource];
  if (estimate <= 0) return;
  const double seen = std::clamp(Sum(task.progress) * task.claim.seconds[resource] / estimate,
                                 1 / kMaxError, kMaxError);
  const double weight = kMaxWeight * std::min(1.0, estimate / kFullWeightWork);
  double& slowness = machine_.pool(task.claim.option, resource).slowness;
  slowness *= std::pow(seen / slowness, weight);
}

}  // namespace transcoded::schedule

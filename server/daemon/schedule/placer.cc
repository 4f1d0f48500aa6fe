#include "server/daemon/schedule/placer.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace transcoded::schedule {
namespace {

// Estimates are rough: finishes this close together count as equal.
constexpr double kTieRatio = 1.1;
constexpr Seconds kTieMargin = 0.25;

// Allows for a task taking longer than its estimate, next to the time that the queue will last.
constexpr double kSafeFraction = 0.75;

constexpr int kMaxOwnWorkers = 4;
constexpr int kMaxTasks = 32;  // On one device, unless the machine has the cores for more.
constexpr int kPlacesForSegments = 16;  // Beyond those.
// Each thread of a live encoder takes a slice of the picture, and slices cost bits.
constexpr double kMostLiveThreads = 3;

bool Beats(Seconds time, Seconds other) { return time * kTieRatio + kTieMargin < other; }

}  // namespace

// An empty card or host is always tried, because the need is only an estimate.
Shortage ShortageOf(const MachineLoad& machine, const ResourceClaim& claim, Seconds now) {
  const PlacementOption& option = claim.option;
  const DeviceLoad& device = machine.devices[option.device];
  if (const int64_t total = device.memory_bytes + option.cost.memory_bytes;
      option.cost.memory_bytes > 0 && (!device.memory_limit.Allows(total, now) ||
                                       (device.memory_bytes > 0 && total > device.memory_budget))) {
    return Shortage::kDeviceMemory;
  }
  if (machine.LacksSessions(option, now)) return Shortage::kSessions;
  const HostMemoryLoad& host = machine.host_memory;
  const bool fits =
      claim.host_bytes == 0 || host.leased == 0 || host.leased + claim.host_bytes <= host.budget;
  return fits ? Shortage::kNone : Shortage::kHostMemory;
}

Placer::Placer(const MachineLoad& machine, Seconds now, size_t queued, Seconds queue_delay)
    : machine_(machine),
      now_(now),
      queued_(queued),
      queue_delay_(queue_delay),
      memory_awaited_(machine.devices.size()) {
  Seconds backlog = 0;
  for (const DeviceLoad& device : machine.devices) backlog += device.nvenc.backlog;
  horizon_ = queue_delay * kSafeFraction + machine.Spread(backlog);
}

std::optional<Placer::Choice> Placer::Choose(const std::vector<ResourceClaim>& claims) {
  open_.clear();
  Seconds soonest = std::numeric_limits<Seconds>::infinity();
  for (const ResourceClaim& claim : claims) {
    if (!HasTime(claim) || !HasPlace(claim)) continue;
    const Choice choice = Estimate(claim);
    if (!HasRoom(choice.claim) || (claims.size() > 1 && DelaysTheEnd(claim))) continue;
    open_.push_back(choice);
    soonest = std::min(soonest, open_.back().time);
  }
  const Choice* best = nullptr;
  for (const Choice& choice : open_) {
    if (Beats(soonest, choice.time)) continue;
    if (best == nullptr || IsPreferred(choice.claim.option, best->claim.option)) best = &choice;
  }
  if (best == nullptr) {
    time_awaited_ |= std::any_of(claims.begin(), claims.end(), [this](const ResourceClaim& claim) {
      return claim.option.role == TaskRole::kWhole && !claim.brief && !claim.live &&
             !HasTime(claim);
    });
    return std::nullopt;
  }
  // A slow device is good enough if it will be done while the queue still keeps the others busy.
  if (!best->claim.live && best->time > queue_delay_ * kSafeFraction &&
      Beats(BestAfterWaiting(claims).time, best->time)) {
    return std::nullopt;
  }
  return *best;
}

Placer::Choice Placer::BestAfterWaiting(const std::vector<ResourceClaim>& claims) const {
  constexpr Seconds kUnknownWait = 3600;
  Choice best{.time = std::numeric_limits<Seconds>::infinity()};
  for (const ResourceClaim& claim : claims) {
    const DeviceLoad& device = machine_.devices[claim.option.device];
    const ResourcePool& pool = machine_.pool(claim.option, claim.bottleneck);
    Choice choice = Estimate(claim);
    if (!HasTime(claim) || DelaysTheEnd(claim)) {
      // By the time that there is room, the device is less crowded than it is now.
      const Seconds alone = claim.seconds[claim.bottleneck] / claim.usage[claim.bottleneck];
      choice.time = std::min(choice.time, alone) + pool.backlog / std::max(pool.load, 1.0);
    }
    // Room that live streams or another program hold is not worth waiting for.
    const bool held = pool.live_load >= pool.capacity() || now_ < device.memory_limit.until ||
                      (device.card->shares_session_cap && now_ < machine_.session_cap.until) ||
                      device.availability != Availability::kServing;
    if (held && claims.size() > 1) choice.time += kUnknownWait;
    if (choice.time < best.time) best = choice;
  }
  return best;
}

std::vector<Placer::Choice> Placer::ListShort(const std::vector<ResourceClaim>& claims) const {
  std::vector<Choice> choices;
  for (const ResourceClaim& claim : claims) {
    if (!HasTime(claim) || !HasPlace(claim)) continue;
    const Choice choice = Estimate(claim);
    if (ShortageOf(machine_, choice.claim, now_) != Shortage::kNone) choices.push_back(choice);
  }
  std::ranges::stable_sort(choices, {}, &Choice::time);
  return choices;
}

// A batch task gets no more than would fit in the host's memory, beside the live streams.
int Placer::Threads(const ResourceClaim& claim) const {
  const int wanted = WantedThreads(claim);
  const HostFootprint& footprint = claim.option.footprint;
  if (claim.live || footprint.bytes_per_thread == 0) return wanted;
  const HostMemoryLoad& host = machine_.host_memory;
  const int64_t fit =
      (host.budget - host.leased_live - footprint.bytes) / footprint.bytes_per_thread;
  return static_cast<int>(std::min<int64_t>(wanted, std::max<int64_t>(fit, 1)));
}

// The cores are divided among the tasks that use them now and those about to.
int Placer::WantedThreads(const ResourceClaim& claim) const {
  if (claim.option.threads > 0) return claim.option.threads;
  const ResourcePool& cores = machine_.cores;
  // Batch tasks yield the cores to a segment.
  double running = cores.load - (claim.option.role == TaskRole::kSegment ? cores.lasting_load - cores.live_load : 0);
  // Work that will end long before this task counts for little.
  if (!claim.live && !claim.brief && claim.seconds[kCores] > 0) {
    running = std::min(running, cores.live_load + cores.backlog / claim.seconds[kCores]);
  }
  const size_t rivals = claim.option.role == TaskRole::kSegment ? 1 : std::max<size_t>(1, queued_);
  double wanted = cores.units / (running + static_cast<double>(rivals));
  // A long task may outlast the crowd, and its threads cannot be changed.
  if (!claim.brief) wanted = std::max(wanted, 2.0);
  if (claim.live) wanted = std::max(std::min(wanted, kMostLiveThreads), 2 * claim.usage[kCores]);
  return static_cast<int>(std::ceil(std::min(wanted, cores.units)));
}

Placer::Choice Placer::Estimate(const ResourceClaim& claim) const {
  const int threads = Threads(claim);
  PerResource times = machine_.StageTimes(claim, threads, /*booked=*/false);
  // The queue is about to fill whatever cores are free.
  if (static_cast<double>(queued_) > machine_.cores.units) {
    times[kCores] = std::max(times[kCores], claim.seconds[kCores]);
  }
  Choice choice{claim, threads, RunTime(times)};
  choice.claim.host_bytes = claim.option.footprint.With(threads);
  return choice;
}

// The limits that are counted: tasks and workers.
bool Placer::HasPlace(const ResourceClaim& claim) const {
  const PlacementOption& option = claim.option;
  const DeviceLoad& device = machine_.devices[option.device];
  if (device.availability != Availability::kServing ||
      machine_.devices[option.decode_device].availability != Availability::kServing) {
    return false;
  }
  const double most_tasks = std::max<double>(kMaxTasks, 2 * machine_.cores.units) +
                            (option.role == TaskRole::kSegment ? kPlacesForSegments : 0);
  if (!claim.live && option.role != TaskRole::kAuxiliary && device.working_tasks() >= most_tasks) {
    return false;
  }
  return !claim.own_worker || device.own_workers < kMaxOwnWorkers;
}

// The limits on what is held: memory and sessions.
bool Placer::HasRoom(const ResourceClaim& claim) const {
  const PlacementOption& option = claim.option;
  const bool sessions_kept = !claim.live && now_ < machine_.sessions_kept_for_live;
  if ((option.cost.memory_bytes > 0 && memory_awaited_[option.device]) ||
      (machine_.CappedSessionsOf(option) > 0 && (sessions_awaited_ || sessions_kept)) ||
      (claim.host_bytes > 0 && host_memory_awaited_)) {
    return false;
  }
  return ShortageOf(machine_, claim, now_) == Shortage::kNone;
}

void Placer::KeepRoomFor(const std::vector<Choice>& short_choices) {
  for (const Choice& choice : short_choices) {
    const Shortage shortage = ShortageOf(machine_, choice.claim, now_);
    if (shortage == Shortage::kDeviceMemory) memory_awaited_[choice.claim.option.device] = true;
    sessions_awaited_ |= shortage == Shortage::kSessions;
    host_memory_awaited_ |= shortage == Shortage::kHostMemory;
  }
}

// The limits that are shared in time: engines and cores.
bool Placer::HasTime(const ResourceClaim& claim) const {
  if (claim.live) {
    // No idle multiprocessor helps an encode that is too slow by itself.
    if (claim.CudaTime() > kLiveFraction) return false;
    return std::all_of(kResources.begin(), kResources.end(), [&](Resource resource) {
      const ResourcePool& pool = machine_.pool(claim.option, resource);
      // A first stream is never turned away on the strength of an estimate.
      return pool.live_load == 0 || claim.usage[resource] == 0 ||
             pool.live_load + claim.usage[resource] <= pool.capacity() * kLiveFraction;
    });
  }
  if (claim.option.role == TaskRole::kAuxiliary) return true;
  // The CUDA cores can be the first to fill even when another stage sets a lone task's pace.
  return HasBatchTime(claim, claim.bottleneck) &&
         (claim.usage[kCudaCores] == 0 || HasBatchTime(claim, kCudaCores));
}

bool Placer::HasBatchTime(const ResourceClaim& claim, Resource resource) const {
  const ResourcePool& pool = machine_.pool(claim.option, resource);
  const bool idle = machine_.devices[claim.option.device].working_tasks() == 0;
  // Parts pack more tightly than other tasks, unless that would keep one ahead of them waiting.
  if (claim.option.role == TaskRole::kPart && !time_awaited_) {
    if (idle && claim.option.route.gpu_encodes() > 0) return true;
    if (resource == kCudaCores) return pool.lasting_load < kCudaOverbooking * pool.capacity();
  }
  if (claim.brief) {
    // Brief tasks have room of their own, so that a clip does not wait behind films.
    return idle || pool.load - pool.lasting_load < 1.5 * pool.capacity() + 1;
  }
  if (resource == kNvdec) return pool.lasting_load < kTasksPerDecoder * pool.capacity() - 0.5;
  // A little more than fits, so that nothing idles while a task opens or closes its files.
  return pool.lasting_load < pool.capacity() + 0.5;
}

// Whether the claim would share an engine with a task that will outlast all other work, or is such
// a task itself.
bool Placer::DelaysTheEnd(const ResourceClaim& claim) const {
  if (claim.live || claim.brief) return false;
  const ResourcePool& pool = machine_.pool(claim.option, kNvenc);
  const bool crowded = pool.load > 0 && pool.load + claim.usage[kNvenc] > pool.capacity() + 0.05;
  return crowded && std::max(pool.longest, claim.seconds[kNvenc]) > horizon_;
}

// Between equal finishes: the preset that was asked for, the emptier device, more in hardware, more
// on NVENC, and then whose turn it is.
bool Placer::IsPreferred(const PlacementOption& option, const PlacementOption& other) const {
  const auto key = [&](const PlacementOption& candidate) {
    constexpr double kTasksInAFullCard = 4;
    const DeviceLoad& device = machine_.devices[candidate.device];
    const double foreign = std::max(device.nvdec.foreign, device.nvenc.foreign);
    return std::tuple(-candidate.route.slowest_nvenc_preset,
                      device.working_tasks() + std::lround(foreign * kTasksInAFullCard),
                      -candidate.route.hardware_stages(), -candidate.route.sessions(),
                      device.last_turn);
  };
  return key(option) < key(other);
}

}  // namespace transcoded::schedule

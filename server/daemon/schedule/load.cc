#include "server/daemon/schedule/load.h"

#include <algorithm>
#include <utility>

namespace transcoded::schedule {
namespace {

// How many units a task can use at once. A session never spreads over engines.
double Width(const PlacementOption& option, Resource resource, int threads) {
  if (resource == kCores) return threads;
  if (resource == kCudaCores && option.cost.longest_cuda_encode > 0)
    return option.cost.seconds[kCudaCores] / option.cost.longest_cuda_encode;
  return resource == kNvenc ? std::max(1, option.cost.sessions) : 1;
}

void Adjust(double& sum, double change) {
  constexpr double kRoundingError = 1e-9;
  sum += change;
  if (sum < kRoundingError) sum = 0;
}

}  // namespace

Seconds ResourceClaim::CudaTime() const {
  return seconds[kCudaCores] / Width(option, kCudaCores, 1);
}

ResourcePool& MachineLoad::pool(const PlacementOption& option, Resource resource) {
  return const_cast<ResourcePool&>(std::as_const(*this).pool(option, resource));
}

void MachineLoad::AddBacklog(const ResourceClaim& claim, double left) {
  if (claim.live) return;
  for (const Resource resource : kResources) {
    ResourcePool& shared = pool(claim.option, resource);
    shared.backlog += left * claim.seconds[resource];
    shared.longest = std::max(shared.longest, left * claim.seconds[resource]);
  }
}

Seconds MachineLoad::Spread(Seconds work) const {
  double engines = 0;
  for (const DeviceLoad& device : devices) {
    if (device.availability == Availability::kServing) engines += device.nvenc.units;
  }
  return work / std::max(engines, 1.0);
}

ResourceClaim MachineLoad::MakeClaim(const PlacementOption& option, bool live,
                                     bool own_worker) const {
  ResourceClaim claim{.option = option, .live = live, .own_worker = own_worker};
  PerResource alone{};
  for (const Resource resource : kResources) {
    const ResourcePool& shared = pool(option, resource);
    claim.seconds[resource] = option.cost.seconds[resource] * shared.slowness;
    alone[resource] =
        claim.seconds[resource] / std::min(Width(option, resource, 1), std::max(shared.units, 1.0));
  }
  claim.bottleneck = Slowest(alone);
  const Seconds time = live ? 1 : RunTime(alone);
  claim.brief = option.role == TaskRole::kWhole ? !live && time < kBriefTask
                                                : option.role != TaskRole::kPart;
  for (const Resource resource : kResources) claim.usage[resource] = claim.seconds[resource] / time;
  return claim;
}

void MachineLoad::BookTime(const ResourceClaim& claim, int sign) {
  for (const Resource resource : kResources) {
    ResourcePool& shared = pool(claim.option, resource);
    const double change = sign * claim.usage[resource];
    Adjust(shared.load, change);
    if (!claim.brief) Adjust(shared.lasting_load, change);
    if (claim.live) Adjust(shared.live_load, change);
  }
}

void MachineLoad::SetStalled(const ResourceClaim& claim, bool stalled) {
  const int sign = stalled ? +1 : -1;
  BookTime(claim, -sign);
  const PlacementOption& option = claim.option;
  devices[option.device].stalled_tasks += sign;
  if (option.decode_device != option.device) devices[option.decode_device].stalled_tasks += sign;
}

void MachineLoad::Book(const ResourceClaim& claim, int sign) {
  BookTime(claim, sign);
  const PlacementOption& option = claim.option;
  DeviceLoad& device = devices[option.device];
  host_memory.leased += sign * claim.host_bytes;
  if (claim.live) host_memory.leased_live += sign * claim.host_bytes;
  device.tasks += sign;
  if (claim.own_worker) device.own_workers += sign;
  device.sessions += sign * option.cost.sessions;
  device.memory_bytes += sign * option.cost.memory_bytes;
  if (option.decode_device != option.device) devices[option.decode_device].tasks += sign;

  capped_sessions = 0;
  for (const DeviceLoad& other : devices) {
    if (other.card && other.card->shares_session_cap) capped_sessions += other.sessions;
  }
}

PerResource MachineLoad::StageTimes(const ResourceClaim& claim, int threads, bool booked) const {
  PerResource times{};
  for (const Resource resource : kResources) {
    if (claim.seconds[resource] <= 0) continue;
    const ResourcePool& shared = pool(claim.option, resource);
    const double own = claim.usage[resource];
    const double others = std::max(0.0, shared.load - (booked ? own : 0));
    const double weight = std::max(own, 1.0);
    const double fair_part = shared.capacity() * weight / (weight + others);
    const double units = std::max(fair_part, shared.capacity() - others);
    times[resource] =
        claim.seconds[resource] / std::min(units, Width(claim.option, resource, threads));
  }
  return times;
}

Resource Slowest(const PerResource& times) {
  return static_cast<Resource>(std::max_element(times.begin(), times.end()) - times.begin());
}

}  // namespace transcoded::schedule

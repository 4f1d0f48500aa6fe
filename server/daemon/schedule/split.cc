#include "server/daemon/schedule/split.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace transcoded::schedule {
namespace {

// Bounds what a lost worker costs, and how long more urgent work waits for its turn.
constexpr Seconds kLongestPart = 120;

// With one, a core idles whenever its part waits for the GPU, or ends before the others.
constexpr int kLeastThreads = 2;

constexpr double kUnlimited = std::numeric_limits<double>::infinity();

// What some resource could give to a job.
struct SpareCapacity {
  int slots = 0;    // The parts that it takes to fill it.
  double pace = 0;  // Whole jobs a second, once it is filled.
};

double FreeUnits(const ResourcePool& pool, bool when_idle) {
  return std::max(0.0, pool.capacity() - (when_idle ? 0 : pool.load));
}

SpareCapacity EngineCapacity(const MachineLoad& machine, const ResourceClaim& claim,
                             bool when_idle) {
  const auto pace = [&](Resource resource) {
    if (claim.seconds[resource] <= 0) return kUnlimited;
    return FreeUnits(machine.pool(claim.option, resource), when_idle) / claim.seconds[resource];
  };
  const double slowest = std::min({pace(kNvdec), pace(kNvenc), pace(kCudaCores)});
  if (slowest == kUnlimited) return {kMaxParts, kUnlimited};
  const Seconds alone = std::max({claim.seconds[kNvdec], claim.CudaTime(),
                                  claim.seconds[kNvenc] / std::max(1, claim.option.cost.sessions)});
  const double slots = slowest * alone;
  // Less than half a slot is only the slack in the running tasks' estimates.
  if (slots < 0.5) return {};
  const double depth = slowest == pace(kNvenc)   ? 1
                       : slowest == pace(kNvdec) ? kTasksPerDecoder
                                                 : kCudaOverbooking;
  return {static_cast<int>(std::lround(slots * depth)), slowest};
}

SpareCapacity FindCapacity(const MachineLoad& machine, const std::vector<ResourceClaim>& claims,
                           bool encodes_on_cores, bool when_idle) {
  SpareCapacity engines;
  for (const ResourceClaim& claim : claims) {
    const SpareCapacity spare = EngineCapacity(machine, claim, when_idle);
    engines.slots += spare.slots;
    engines.pace += spare.pace;
  }
  const double cores = FreeUnits(machine.cores, when_idle);
  const double pace = cores / claims.front().seconds[kCores];
  if (!encodes_on_cores || engines.pace <= pace) return engines;
  // A part that waits for the CUDA encoder uses less than a core.
  const double slots = std::max(cores, pace * claims.front().CudaTime());
  return {static_cast<int>(std::lround(slots)), pace};
}

// Parts that did not fit in the host's memory together would run in turn, each with few threads.
void FitToHostMemory(const HostMemoryLoad& memory, const HostFootprint& part,
                     SpareCapacity& spare) {
  if (part.bytes == 0) return;
  const int64_t fit =
      std::max<int64_t>(1, (memory.budget - memory.leased) / part.With(kLeastThreads));
  spare.slots = static_cast<int>(std::min<int64_t>(spare.slots, fit));
}

// Whole rounds, so that the last parts do not run on a machine that is mostly idle.
int CountParts(Seconds duration, int slots, int max_parts) {
  if (max_parts <= slots) return max_parts;
  const double wanted = std::ceil(duration / (slots * kLongestPart));
  const int most = max_parts / slots;
  return slots * static_cast<int>(std::clamp<double>(wanted, 1, most));
}

}  // namespace

PartLayout ChoosePartLayout(const MachineLoad& machine, const Demand& demand,
                            const std::vector<PlacementOption>& options, int max_parts) {
  const Work& work = demand.work;
  const auto rank = [](const PlacementOption& option) {
    return std::pair(option.route.sessions(), option.route.gpu_encodes());
  };
  const Route& route = std::ranges::max_element(options, {}, rank)->route;
  PartLayout split{.encoders = route.encoders};
  std::vector<ResourceClaim> claims;
  for (const PlacementOption& option : options) {
    if (option.route.encoders != route.encoders) continue;
    claims.push_back(machine.MakeClaim(option, /*live=*/false, /*own_worker=*/false));
    if (EngineCapacity(machine, claims.back(), /*when_idle=*/false).slots > 0) {
      split.devices.push_back(option.device);
    }
  }
  const bool encodes_on_cores = route.sessions() < std::ssize(work.encodes);
  SpareCapacity spare = FindCapacity(machine, claims, encodes_on_cores, /*when_idle=*/false);
  if (spare.slots == 0) return split;
  FitToHostMemory(machine.host_memory, claims.front().option.footprint, spare);

  split.parts = CountParts(work.duration, spare.slots, std::clamp(max_parts, 1, kMaxParts));
  split.at_once = std::min(split.parts, spare.slots);
  // One more than the whole machine holds, so that room which frees up is taken at once.
  const int all_slots = FindCapacity(machine, claims, encodes_on_cores, /*when_idle=*/true).slots;
  split.max_in_flight = std::min(std::max(all_slots, spare.slots) + 1, kMaxPartsInFlight);
  const double cores = std::round(FreeUnits(machine.cores, /*when_idle=*/false));
  split.threads = std::max(kLeastThreads, static_cast<int>(std::ceil(cores / split.at_once)));
  const PerResource& seconds = claims.front().seconds;
  const Seconds in_parts =
      RunTime({seconds[kNvdec] / split.at_once, seconds[kNvenc] / split.at_once,
               seconds[kCores] / std::max(cores, 1.0), claims.front().CudaTime() / split.at_once});
  split.estimated_time = std::max(in_parts, 1 / spare.pace);
  if (std::ssize(split.devices) > split.parts) split.devices.resize(split.parts);
  return split;
}

Demand VideoPartDemand(Demand whole, const PartLayout& split) {
  whole.work.audio_encodes = 0;
  if (split.parts == 1) return whole;
  whole.work.duration /= split.parts;
  whole.work.decode.frames /= split.parts;
  for (VideoStage& stage : whole.work.encodes) stage.frames /= split.parts;
  whole.role = TaskRole::kPart;
  whole.encoders = split.encoders;
  whole.threads = split.threads;
  return whole;
}

Demand NoDecodeDemand(const Demand& whole, const PartLayout& split) {
  Demand audio = CpuOnlyDemand(whole);
  audio.work.audio_encodes = whole.work.audio_encodes;
  // It shares the cores with the parts' threads, and must keep up with them.
  if (audio.work.audio_encodes > 0)
    audio.threads = std::max(1, split.at_once * split.threads / kLeastThreads);
  return audio;
}

Demand CpuOnlyDemand(const Demand& whole) {
  return {.work = {.duration = whole.work.duration},
          .device = kCpuDevice,
          .priority = whole.priority,
          .client = whole.client,
          .remote_input = whole.remote_input,
          .role = TaskRole::kAuxiliary,
          .threads = 1};
}

}  // namespace transcoded::schedule

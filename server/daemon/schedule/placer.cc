#include "server/daemon/schedule/placer.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/errors.h"

namespace transcoded::schedule {
namespace {

// How long a GPU that is starting holds back work that could run without it.
constexpr Seconds kStartPatience = 5;

// Estimates are rough: finishes this close together count as equal.
constexpr double kTieRatio = 1.1;
constexpr Seconds kTieMargin = 0.25;

// Allows for a task taking longer than its estimate, next to the time that the queue will last.
constexpr double kSafeFraction = 0.75;

constexpr int kMaxOwnWorkers = 4;
constexpr int kMaxTasks = 32;  // On one device, unless the machine has the cores for more.
// Each thread of a live encoder takes a slice of the picture, and slices cost bits.
constexpr double kMostLiveThreads = 3;

bool Beats(Seconds time, Seconds other) { return time * kTieRatio + kTieMargin < other; }

bool IsExpected(const DeviceLoad& device, Seconds now) {
  return device.availability == Availability::kStarting &&
         now < device.availability_since + kStartPatience;
}

// Whether a live task that had the card to itself would need more than its encoders can give.
bool OutrunsEncoders(const Cost& cost, const ResourcePool& nvenc) {
  return nvenc.slowness *
             std::max(cost.longest_session, cost.seconds[kNvenc] / std::max(nvenc.units, 1.0)) >
         kLiveFraction;
}

Route RouteOn(const MachineLoad& machine, const Demand& demand, const PlacementOption& option) {
  const DeviceLoad& device = machine.devices[option.device];
  const Card& card = *device.card;
  // The CUDA encoder takes its frames from the GPU that decodes them.
  const CudaUse cuda = option.decode_device != option.device ? CudaUse::kNever
                       : demand.prefers_cuda                 ? CudaUse::kBeforeNvenc
                                                             : CudaUse::kAfterNvenc;
  Route route = ChooseRoute(demand.work, *machine.devices[option.decode_device].card, card,
                            demand.max_sessions, cuda);
  for (size_t i = 0; i < demand.work.encodes.size(); ++i) {
    const VideoStage& stage = demand.work.encodes[i];
    if (demand.encoders && CanEncode(stage, card, (*demand.encoders)[i]))
      route.encoders.Set(i, (*demand.encoders)[i]);
    if (demand.live && route.encoders[i] == EncoderKind::kCuda && !stage.named &&
        CudaEncodeTime(stage, card) * device.cuda_cores.slowness > kLiveFraction) {
      route.encoders.Set(i, EncoderKind::kSoftware);
    }
  }
  return route;
}

PlacementOption MakeOption(const MachineLoad& machine, const Demand& demand, DeviceIndex device) {
  PlacementOption option{.device = device,
                         .decode_device = demand.decode_device.value_or(device),
                         .role = demand.role,
                         .threads = demand.threads};
  const Card& decoder = *machine.devices[option.decode_device].card;
  const Card& encoder = *machine.devices[device].card;
  option.route = RouteOn(machine, demand, option);
  option.cost = EstimateCost(demand.work, option.route, decoder, encoder);
  // A faster preset harms a stream less than dropped frames do.
  int& preset = option.route.slowest_nvenc_preset;
  while (demand.live && preset > 1 && OutrunsEncoders(option.cost, machine.devices[device].nvenc)) {
    --preset;
    option.cost = EstimateCost(demand.work, option.route, decoder, encoder);
  }
  option.footprint = EstimateFootprint(demand.work, option.route);
  for (int64_t* bytes : {&option.footprint.bytes, &option.footprint.bytes_per_thread}) {
    constexpr double kMoreThanAnyHost = 1e15;
    *bytes = static_cast<int64_t>(std::min(*bytes * demand.footprint_scale, kMoreThanAnyHost));
  }
  return option;
}

bool HasNamedEncoders(const Work& work, const Route& route) {
  for (size_t i = 0; i < work.encodes.size(); ++i) {
    if (work.encodes[i].NamesGpuEncoder() && work.encodes[i].named != route.encoders[i])
      return false;
  }
  return true;
}

bool HasItsEncoders(const Demand& demand, const PlacementOption& option) {
  for (size_t i = 0; demand.encoders && i < demand.work.encodes.size(); ++i) {
    // Stills are not joined into a stream, so one part's need not match another's.
    if (!demand.work.encodes[i].IsJpeg() && option.route.encoders[i] != (*demand.encoders)[i])
      return false;
  }
  return HasNamedEncoders(demand.work, option.route) &&
         option.route.sessions() <= demand.max_sessions;
}

absl::Status NoNamedEncoder() {
  return Error(kInvalidSpec, "no GPU has the encoder that was asked for");
}

// For a task that names a GPU's encoder, when no card that serves has it.
absl::StatusOr<std::vector<PlacementOption>> AwaitNamedEncoder(const MachineLoad& machine,
                                                               const Demand& demand) {
  absl::Status refusal = NoNamedEncoder();
  for (DeviceIndex i = kCpuDevice + 1; i < std::ssize(machine.devices); ++i) {
    const DeviceLoad& device = machine.devices[i];
    if (device.card && !HasItsEncoders(demand, MakeOption(machine, demand, i))) continue;
    if (device.availability == Availability::kStarting) return std::vector<PlacementOption>();
    refusal = Error(kDeviceUnavailable, "the GPUs that may have the encoder are out of service");
  }
  return refusal;
}

// Whether a device that the task cannot do without has been described yet.
absl::StatusOr<bool> IsKnown(const DeviceLoad& device) {
  if (device.availability == Availability::kOut) {
    return Error(kDeviceUnavailable, "the device is out of service");
  }
  return device.card.has_value();
}

absl::StatusOr<std::vector<PlacementOption>> OnlyOn(const MachineLoad& machine,
                                                    const Demand& demand, DeviceIndex device) {
  const absl::StatusOr<bool> known = IsKnown(machine.devices[device]);
  if (!known.ok()) return known.status();
  if (!*known) return std::vector<PlacementOption>();
  const PlacementOption option = MakeOption(machine, demand, device);
  if (HasItsEncoders(demand, option)) return std::vector{option};
  if (!HasNamedEncoders(demand.work, option.route)) return NoNamedEncoder();
  return Error(kCannotSplit, "no device is left with the encoder that the other parts used");
}

// Keeps the cards that do the most in hardware. A card with no NVENC stays as an overflow, since
// it would otherwise idle beside any other card; but only for H.264, since the rest is too dear.
void KeepMostCapable(const MachineLoad& machine, const Work& work,
                     std::vector<PlacementOption>& options) {
  const auto rank = [](const PlacementOption& option) {
    return std::tuple(option.route.sessions(), option.route.gpu_encodes(), option.route.nvdec);
  };
  std::tuple best(0, 0, false);
  for (const PlacementOption& option : options) best = std::max(best, rank(option));
  const bool h264 = std::all_of(work.encodes.begin(), work.encodes.end(),
                                [](const VideoStage& stage) { return stage.codec == "h264"; });
  std::erase_if(options, [&](const PlacementOption& option) {
    const bool overflow = h264 && machine.devices[option.device].card->encoders.empty();
    return rank(option) < best && !overflow;
  });
}

bool CouldUseMoreEngines(const Work& work, const std::vector<PlacementOption>& options) {
  int stages = !work.decode.codec.empty() && work.decode.software_reason.empty() ? 1 : 0;
  int sessions = 0;
  for (const VideoStage& stage : work.encodes) {
    const bool nvenc = stage.software_reason.empty() && stage.named != EncoderKind::kCuda;
    sessions += nvenc ? 1 : 0;
    stages += nvenc || stage.cuda_reason.empty() ? 1 : 0;
  }
  return stages > 0 &&
         std::none_of(options.begin(), options.end(), [&](const PlacementOption& option) {
           return option.route.hardware_stages() == stages && option.route.sessions() == sessions;
         });
}

}  // namespace

absl::StatusOr<std::vector<PlacementOption>> ListOptions(const MachineLoad& machine,
                                                         const Demand& demand, Seconds now) {
  std::vector<PlacementOption> options;
  if (demand.decode_device) {
    const absl::StatusOr<bool> known = IsKnown(machine.devices[*demand.decode_device]);
    if (!known.ok()) return known.status();
    if (!*known) return options;
  }
  if (demand.device) return OnlyOn(machine, demand, *demand.device);

  bool unknown_card_expected = false;
  options.reserve(machine.devices.size());
  for (DeviceIndex i = kCpuDevice + 1; i < std::ssize(machine.devices); ++i) {
    const DeviceLoad& device = machine.devices[i];
    if (device.availability != Availability::kServing && !IsExpected(device, now)) continue;
    if (!device.card) {
      unknown_card_expected = true;
    } else if (PlacementOption option = MakeOption(machine, demand, i);
               (option.route.hardware_stages() > 0 || demand.stays_on_gpu) &&
               HasItsEncoders(demand, option)) {
      options.push_back(option);
    }
  }
  if (unknown_card_expected && CouldUseMoreEngines(demand.work, options)) {
    return std::vector<PlacementOption>();
  }
  if (options.empty() && NeedsGpuEncoder(demand.work)) return AwaitNamedEncoder(machine, demand);
  if (options.empty()) {
    Demand in_software = demand;
    in_software.decode_device.reset();
    return OnlyOn(machine, in_software, kCpuDevice);
  }
  const auto avoided = [&](const PlacementOption& option) {
    return std::count(demand.avoid.begin(), demand.avoid.end(), option.device) > 0;
  };
  if (!std::all_of(options.begin(), options.end(), avoided)) std::erase_if(options, avoided);
  KeepMostCapable(machine, demand.work, options);
  return options;
}

std::optional<PlacementOption> OverflowOf(const MachineLoad& machine, const Demand& demand,
                                          const PlacementOption& option, Seconds now) {
  if (now < machine.sessions_being_freed || !machine.LacksSessions(option, now))
    return std::nullopt;
  Demand on_cuda = demand;
  on_cuda.prefers_cuda = true;
  const PlacementOption overflow = MakeOption(machine, on_cuda, option.device);
  if (overflow.route.sessions() >= option.route.sessions() ||
      overflow.route.gpu_encodes() < option.route.gpu_encodes()) {
    return std::nullopt;
  }
  return overflow;
}

std::optional<PlacementOption> LiveOverflowOf(const MachineLoad& machine, const Demand& demand,
                                              const PlacementOption& option, Seconds /*now*/) {
  if (!demand.live) return std::nullopt;
  Demand in_software = demand;
  if (!RuleOutCuda(option.route.encoders, "it is full", in_software.work)) return std::nullopt;
  return MakeOption(machine, in_software, option.device);
}

bool IsCardExpected(const MachineLoad& machine, Seconds now) {
  return std::any_of(machine.devices.begin(), machine.devices.end(), [&](const DeviceLoad& device) {
    return !device.card && IsExpected(device, now);
  });
}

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
  double running = cores.load;
  // Work that will end long before this task counts for little.
  if (!claim.live && !claim.brief && claim.seconds[kCores] > 0) {
    running = std::min(running, cores.live_load + cores.backlog / claim.seconds[kCores]);
  }
  double wanted = cores.units / (running + std::max<double>(1, queued_));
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
  if (!claim.live && option.role != TaskRole::kAuxiliary &&
      device.working_tasks() >= std::max<double>(kMaxTasks, 2 * machine_.cores.units)) {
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
    if (resource == kNvdec) return pool.lasting_load < kPartsPerDecoder * pool.capacity() - 0.5;
    if (resource == kCudaCores) return pool.lasting_load < kCudaOverbooking * pool.capacity();
  }
  if (claim.brief) {
    // Brief tasks have room of their own, so that a clip does not wait behind films.
    return idle || pool.load - pool.lasting_load < 1.5 * pool.capacity() + 1;
  }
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

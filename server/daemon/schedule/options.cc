#include "server/daemon/schedule/options.h"

#include <algorithm>
#include <tuple>

#include "base/errors.h"

namespace transcoded::schedule {
namespace {

// How long a GPU that is starting holds back work that could run without it.
constexpr Seconds kStartPatience = 5;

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

}  // namespace transcoded::schedule

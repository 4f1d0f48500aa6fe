#include "server/daemon/fleet/explain.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/errors.h"

namespace transcoded::fleet {
namespace {

using schedule::EncoderKind;

constexpr char kTooSmall[] = "no GPU was looked for, as the job is too small to repay its start";

// NVENC is out of the question, and the CUDA cores are not.
bool IsForCuda(const schedule::VideoStage& stage) {
  return stage.named == EncoderKind::kCuda || (stage.IsJpeg() && stage.cuda_reason.empty());
}

// Why one GPU does not take a stage.
std::string WhyNotOn(const Explainer& view, schedule::DeviceIndex index,
                     const schedule::VideoStage& stage, bool decode) {
  const WorkerSupervisor& supervisor = view.supervisors[index];
  if (supervisor.availability() != schedule::Availability::kServing) {
    return absl::StrCat(supervisor.id(), " ", supervisor.Condition());
  }
  const schedule::Card& card = *view.machine.devices[index].card;
  std::string why = absl::StrCat(supervisor.id(), " (", supervisor.gpu()->name, ") ");
  if (!decode && IsForCuda(stage)) {
    why += schedule::HasCudaEncoder(stage, card)
               ? "cannot use its CUDA encoder on frames that another GPU decodes"
               : "has no usable CUDA encoder";
  } else {
    why += decode ? schedule::WhyNotNvdec(stage, card) : schedule::WhyNotNvenc(stage, card);
    if ((decode ? card.decoders : card.encoders).empty() && !supervisor.lacks().empty())
      absl::StrAppend(&why, ": ", supervisor.lacks());
  }
  if (const std::string off = supervisor.SwitchedOff(); !off.empty())
    absl::StrAppend(&why, " (", off, ")");
  return why;
}

std::string WhySoftware(const Explainer& view, schedule::DeviceIndex index,
                        const schedule::VideoStage& stage, bool decode) {
  constexpr size_t kMaxCards = 4;
  if (!stage.software_reason.empty() && (decode || !IsForCuda(stage))) return stage.software_reason;
  if (index != schedule::kCpuDevice) return WhyNotOn(view, index, stage, decode);
  std::vector<std::string> reasons;
  for (size_t i = 1; i < std::min(view.supervisors.size(), kMaxCards + 1); ++i) {
    reasons.push_back(WhyNotOn(view, static_cast<schedule::DeviceIndex>(i), stage, decode));
  }
  return absl::StrJoin(reasons, "; ");
}

// Empty when the encode has the encoder that the client would expect.
std::string NoteOnEncode(const Explainer& view, const schedule::Demand& demand,
                         const schedule::Placement& placement, size_t encode) {
  const schedule::VideoStage& stage = demand.work.encodes[encode];
  const EncoderKind kind = placement.route.encoders[encode];
  // Bare pixels are not encoded at all.
  if (stage.named || kind == EncoderKind::kNvenc || stage.codec == "rawvideo") return "";
  const schedule::Card& card = *view.machine.devices[placement.device].card;
  const bool has_nvenc = schedule::CanEncode(stage, card, EncoderKind::kNvenc);
  const bool has_cuda = schedule::CanEncode(stage, card, EncoderKind::kCuda);
  if (kind == EncoderKind::kCuda) {
    if (!has_nvenc || demand.encoders) return "";
    return "encoded on the CUDA cores: too few NVENC sessions were free";
  }
  if (demand.encoders && (has_nvenc || has_cuda))
    return "encoded in software: so are the job's other parts";
  std::string note =
      "encoded in software: " + WhySoftware(view, placement.device, stage, /*decode=*/false);
  if (!schedule::HasCudaEncoder(stage, card) || IsForCuda(stage)) return note;
  if (!has_cuda) return absl::StrCat(note, "; ", stage.cuda_reason);
  const bool two_gpus = placement.decode_device != placement.device;
  return absl::StrCat(note, "; the CUDA encoder ",
                      two_gpus ? "takes no frames from another GPU" : "would not keep up");
}

std::vector<std::string> Notes(const Explainer& view, const schedule::Demand& demand,
                               const schedule::Placement& placement) {
  const schedule::Work& work = demand.work;
  if (demand.device == schedule::kCpuDevice || work.decode.codec.empty()) return {};
  if (!view.knows_gpus) return {absl::StrCat("everything runs in software: ", kTooSmall)};
  if (view.supervisors.size() == 1) {
    return {"there is no GPU, so everything runs in software: " + view.why_no_gpu};
  }
  std::vector<std::string> notes;
  if (!placement.route.nvdec) {
    notes.push_back("decoded in software: " +
                    WhySoftware(view, placement.decode_device, work.decode, /*decode=*/true));
  }
  for (size_t i = 0; i < work.encodes.size(); ++i) {
    const std::string note = NoteOnEncode(view, demand, placement, i);
    if (!note.empty() && std::ranges::count(notes, note) == 0) notes.push_back(note);
  }
  const int preset = placement.route.slowest_nvenc_preset;
  if (std::ranges::any_of(work.encodes, [&](const schedule::VideoStage& stage) {
        return stage.nvenc_preset > preset;
      })) {
    notes.push_back(absl::StrCat("NVENC runs at preset P", preset, ": at a slower one, ",
                                 view.supervisors[placement.device].id(), " would not keep up"));
  }
  return notes;
}

// Of the encodes that name a GPU's encoder, the one that the fewest cards can do. One must exist.
const schedule::VideoStage& HardestNamedStage(const Explainer& view,
                                              const schedule::Demand& demand) {
  return *std::ranges::min_element(demand.work.encodes, {}, [&](const schedule::VideoStage& stage) {
    if (!stage.NamesGpuEncoder()) return std::numeric_limits<int>::max();
    int able = 0;
    for (schedule::DeviceIndex i = 0; i < std::ssize(view.machine.devices); ++i) {
      const std::optional<schedule::Card>& card = view.machine.devices[i].card;
      if (demand.device.value_or(i) == i && card && schedule::CanEncode(stage, *card, *stage.named))
        ++able;
    }
    return able;
  });
}

// No device that the task may use gives it the encoder that the client named.
absl::Status NoNamedEncoder(const Explainer& view, const schedule::Demand& demand,
                            const absl::Status& refusal) {
  const schedule::VideoStage& stage = HardestNamedStage(view, demand);
  const bool nvenc = stage.named == EncoderKind::kNvenc;
  const std::string why = demand.device == schedule::kCpuDevice ? "the CPU was asked for too"
                          : view.supervisors.size() == 1
                              ? "there is no GPU: " + view.why_no_gpu
                              : WhySoftware(view, demand.device.value_or(schedule::kCpuDevice),
                                            stage, /*decode=*/false);
  const bool pending =
      demand.device ? view.supervisors[*demand.device].encoder_pending()
                    : std::ranges::any_of(view.supervisors, &WorkerSupervisor::encoder_pending);
  const bool may_pass = Is(refusal, kDeviceUnavailable) || (nvenc && pending);
  return Error(may_pass ? kDeviceUnavailable : kInvalidSpec,
               absl::StrCat(nvenc ? "NVENC" : "the CUDA encoder", " was asked for, but ", why));
}

std::string ReasonFor(const Explainer& view, const schedule::Demand& demand,
                      const schedule::Placement& placement) {
  const std::string& id = view.supervisors[placement.device].id();
  const char* wait = placement.must_wait ? "; it is full, so the job would wait" : "";
  if (demand.device) return absl::StrCat(id, " was asked for", wait);
  if (placement.device == schedule::kCpuDevice) {
    if (demand.work.decode.codec.empty()) return absl::StrCat("no video is decoded", wait);
    if (!view.knows_gpus) return absl::StrCat(kTooSmall, wait);
    return absl::StrCat(view.supervisors.size() == 1 ? "there is no GPU" : "no GPU can help", wait);
  }
  if (placement.candidates == 1) return absl::StrCat(id, " is the GPU best able to do it", wait);
  return absl::StrCat(id, " would finish first of the ", placement.candidates,
                      " GPUs that can do it", wait);
}

}  // namespace

ExplainedPlacement Explainer::Explain(const schedule::Demand& demand,
                                      const schedule::Placement& placement) const {
  ExplainedPlacement placed{.placement = placement,
                            .notes = Notes(*this, demand, placement),
                            .reason = ReasonFor(*this, demand, placement)};
  if (placement.decode_device != placement.device) {
    placed.devices.push_back(supervisors[placement.decode_device].id());
  }
  placed.devices.push_back(supervisors[placement.device].id());
  return placed;
}

absl::Status Explainer::Explain(const schedule::Demand& demand, const absl::Status& refusal) const {
  if (schedule::NeedsGpuEncoder(demand.work) &&
      (Is(refusal, kInvalidSpec) ||
       (Is(refusal, kDeviceUnavailable) && !demand.device && !demand.decode_device))) {
    return NoNamedEncoder(*this, demand, refusal);
  }
  if (!Is(refusal, kDeviceUnavailable)) return refusal;
  const bool decoder_out =
      demand.decode_device &&
      supervisors[*demand.decode_device].availability() == schedule::Availability::kOut;
  const WorkerSupervisor& supervisor =
      supervisors[decoder_out ? *demand.decode_device
                              : demand.device.value_or(schedule::kCpuDevice)];
  return Error(kDeviceUnavailable, absl::StrCat(supervisor.id(), " ", supervisor.Condition()));
}

}  // namespace transcoded::fleet

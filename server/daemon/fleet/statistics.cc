#include "server/daemon/fleet/statistics.h"

#include <algorithm>

#include "base/errors.h"
#include "server/daemon/fleet/dispatcher.h"

namespace transcoded::fleet {
namespace {

int WantedGpuEncodes(const schedule::Work& work) {
  return static_cast<int>(
      std::ranges::count_if(work.encodes, [](const schedule::VideoStage& stage) {
        return stage.named != schedule::EncoderKind::kSoftware;
      }));
}

// `device` is where the stage runs in software.
const char* WhySoftware(const schedule::MachineLoad& machine, const schedule::Work& work,
                        schedule::DeviceIndex device, bool decode) {
  if (machine.devices.size() == 1) return "no_gpu";
  bool serving = false;
  bool has_engine = false;
  for (schedule::DeviceIndex i = schedule::kCpuDevice + 1; i < std::ssize(machine.devices); ++i) {
    const schedule::DeviceLoad& gpu = machine.devices[i];
    if (device != schedule::kCpuDevice && device != i) continue;
    if (gpu.availability != schedule::Availability::kServing || !gpu.card) continue;
    const schedule::Route best =
        schedule::ChooseRoute(work, *gpu.card, *gpu.card, schedule::kMaxEncodes);
    if (decode ? best.nvdec : best.gpu_encodes() == WantedGpuEncodes(work)) return "capacity";
    serving = true;
    has_engine |= !(decode ? gpu.card->decoders : gpu.card->encoders).empty();
  }
  if (!serving) return "gpu_unavailable";
  return has_engine ? "unsupported" : "no_engine";
}

}  // namespace

void WaitHistogram::Add(Seconds wait) {
  ++counts[std::lower_bound(kBounds.begin(), kBounds.end(), wait) - kBounds.begin()];
  sum += wait;
}

void FleetStatistics::CountFallbacks(const schedule::MachineLoad& machine,
                                     const schedule::Demand& demand,
                                     const schedule::Placement& placement, bool gave_up_on_gpus) {
  const schedule::Work& work = demand.work;
  if (work.decode.codec.empty() || (demand.device == schedule::kCpuDevice && !gave_up_on_gpus))
    return;
  const auto count = [&](schedule::DeviceIndex device, bool decode) {
    ++fallbacks[{decode ? "decode" : "encode",
                 gave_up_on_gpus ? "gpu_failed" : WhySoftware(machine, work, device, decode)}];
  };
  if (!placement.route.nvdec) count(placement.decode_device, /*decode=*/true);
  if (placement.route.gpu_encodes() < WantedGpuEncodes(work)) {
    count(placement.device, /*decode=*/false);
  }
}

// The dispatcher's bookkeeping, which no decision depends on.

void Dispatcher::CountFrames(Attempt& attempt, int64_t frames) {
  const wire::Command& command = attempt.request.command;
  // A join only copies what the parts have counted.
  if (!attempt.lease || !command.has_run_task() || command.run_task().has_join()) return;
  const int64_t more = std::max<int64_t>(frames - attempt.counted_frames, 0);
  attempt.counted_frames += more;
  counts_.devices[attempt.lease->placement().device].frames += more;
}

void Dispatcher::CountEnd(Attempt& attempt, const AttemptOutcome& outcome) {
  const schedule::Placement& placement = attempt.lease->placement();
  if (!outcome.status.ok()) {
    if (Is(outcome.status, kCancelled)) return;
    ++counts_.devices[placement.device].failed_tasks[ReasonOf(outcome.status)];
    return;
  }
  int64_t frames = 0;
  bool decoded_in_software = false;
  bool used_nvenc = false;
  bool encoded = false;
  for (const transcode::v1::TranscodeResult& result : outcome.done.result().results()) {
    frames = std::max(frames, result.frames());
    decoded_in_software |= !result.decoder().empty() && result.decoder() != "nvdec";
    encoded |= !result.encoder().empty();
    used_nvenc |= result.encoder() == "nvenc";
  }
  CountFrames(attempt, frames);
  // What only the worker could find out, once it had the pictures.
  if (placement.route.nvdec && decoded_in_software) ++counts_.fallbacks[{"decode", "unsupported"}];
  if (placement.route.encoders[0] == schedule::EncoderKind::kNvenc && encoded && !used_nvenc)
    ++counts_.fallbacks[{"encode", "unsupported"}];
}

std::set<std::string> Dispatcher::StalledJobs() const {
  std::set<std::string> jobs;
  for (const auto& [id, attempt] : attempts_) {
    if (attempt.input.stalled() || scheduler_.IsBypassed(attempt.request.task))
      jobs.insert(attempt.job);
  }
  return jobs;
}

FleetStatistics Dispatcher::Statistics() const {
  FleetStatistics statistics = counts_;
  for (schedule::DeviceIndex i = 0; i < std::ssize(supervisors()); ++i) {
    DeviceStatistics& entry = statistics.devices[i];
    entry.device = devices_.Describe(i);
    const Worker* worker = devices_[i].worker();
    if (worker == nullptr || !worker->ready()) entry.decoder_busy = entry.encoder_busy = {};
  }
  statistics.queued = queued();
  // Ids rise with time, so the first that waits is the oldest.
  const auto oldest = std::find_if(attempts_.begin(), attempts_.end(), [](const auto& entry) {
    return entry.second.worker == nullptr;
  });
  if (oldest != attempts_.end()) statistics.longest_wait = now_ - oldest->second.submitted;
  return statistics;
}

}  // namespace transcoded::fleet

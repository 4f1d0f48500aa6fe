#include "server/daemon/fleet/device_pool.h"

#include "server/common/system/log.h"
#include "server/daemon/fleet/translate.h"

namespace transcoded::fleet {
namespace {

// Starting contexts at once is slower than in turn, but a card that hangs must not hold up the
// rest.
constexpr Seconds kStartStagger = 0.25;

}  // namespace

DevicePool::DevicePool(const FleetOptions& options, Reaper& reaper, schedule::Scheduler& scheduler)
    : options_(options),
      reaper_(reaper),
      scheduler_(scheduler),
      inspector_(options, reaper, std::nullopt),
      self_tests_(options, reaper, supervisors_) {
  supervisors_.emplace_back(options, reaper, std::nullopt);
}

void DevicePool::AddGpus(const GpuChoice& choice) {
  knows_gpus_ = true;
  ++changes_;
  why_no_gpu_ = choice.why_none;
  for (const Gpu& gpu : choice.gpus) {
    scheduler_.AddGpu();
    supervisors_.emplace_back(options_, reaper_, gpu);
  }
}

void DevicePool::StartWorkers(Seconds now) {
  if (inspector_.NeedsWorker(now)) inspector_.StartWorker(now);
  for (WorkerSupervisor& supervisor : supervisors_) {
    if (!supervisor.NeedsWorker(now)) continue;
    if (supervisor.gpu()) {
      const Worker* previous = starting_gpu_ != nullptr ? starting_gpu_->worker() : nullptr;
      if (previous != nullptr && !previous->ready() && now < next_gpu_start_) continue;
      starting_gpu_ = &supervisor;
      next_gpu_start_ = now + kStartStagger;
    }
    supervisor.StartWorker(now);
  }
  SyncAvailability();
}

void DevicePool::SyncAvailability() {
  for (schedule::DeviceIndex i = 0; i < std::ssize(supervisors_); ++i) {
    const schedule::Availability availability = supervisors_[i].availability();
    if (availability != scheduler_.machine().devices[i].availability) ++changes_;
    scheduler_.SetAvailability(i, availability);
  }
}

void DevicePool::OnReady(std::optional<schedule::DeviceIndex> device, const wire::Ready& ready) {
  WorkerSupervisor& supervisor = device ? supervisors_[*device] : inspector_;
  supervisor.OnReady(ready);
  ++changes_;
  if (supervisor.gpu()) scheduler_.Describe(*device, ToCard(ready));
}

transcode::v1::Device DevicePool::Describe(schedule::DeviceIndex device) const {
  transcode::v1::Device info =
      supervisors_[device].Describe(scheduler_.machine().devices[device].tasks);
  if (supervisors_.size() == 1 && info.detail().empty()) info.set_detail("no GPU: " + why_no_gpu_);
  return info;
}

void DevicePool::Drain(schedule::DeviceIndex device, bool draining) {
  WorkerSupervisor& supervisor = supervisors_[device];
  supervisor.SetDraining(draining);
  if (draining && supervisor.worker() != nullptr) supervisor.worker()->ReleaseIdle();
  SyncAvailability();
  Log(LogLevel::kInfo, supervisor.id(), draining ? " is draining" : " is back in service");
}

}  // namespace transcoded::fleet

#include "server/fleet/station.h"

#include <utility>

#include "base/errors.h"
#include "server/fleet/discovery.h"
#include "server/system/log.h"

namespace transcoded {

using transcode::v1::Device;

Station::Station(const FleetOptions& options, Reaper& reaper, std::optional<Gpu> gpu)
    : options_(options),
      reaper_(reaper),
      gpu_(std::move(gpu)),
      health_(options.quarantine_after, options.self_test_interval) {
  info_.set_id(gpu_ ? IdOf(*gpu_) : "cpu");
  info_.set_name(gpu_ ? gpu_->name : "CPU");
  if (gpu_) info_.set_uuid(gpu_->uuid);
}

void Station::StartWorker(Seconds now) {
  wire::Command command = StartCommand(options_, info_.uuid());
  if (!last_failure_.empty()) {
    info_.set_restarts(info_.restarts() + 1);
    // A broken card must not come back only to have the next input blamed for it.
    command.mutable_start()->set_self_test(gpu_.has_value());
  }
  worker_ = std::make_unique<Worker>(options_, reaper_, std::move(command), now);
}

void Station::OnReady(const wire::Ready& ready) {
  quarantined_ = false;
  lacks_ = ready.detail();
  if (!ready.name().empty()) info_.set_name(ready.name());
  if (gpu_) *info_.mutable_capabilities() = ready.capabilities();
  Log(gpu_ ? LogLevel::kInfo : LogLevel::kDebug, id(), " (", info_.name(), ") is ready, worker ",
      worker_->pid(), lacks_.empty() ? "" : ": ", lacks_);
}

void Station::OnHeartbeat(const wire::Heartbeat& heartbeat) {
  info_.set_free_memory_bytes(heartbeat.free_memory_bytes());
  info_.set_encoder_sessions(heartbeat.encoder_sessions());
  idle_sessions_ = heartbeat.idle_encoder_sessions();
}

void Station::OnTaskSucceeded() {
  info_.set_finished_tasks(info_.finished_tasks() + 1);
  health_.TaskSucceeded();
}

void Station::OnDeviceError(uint64_t task, const absl::Status& error) {
  if (!gpu_ || !worker_ || !health_.TaskFailed(task)) return;
  keeps_refusing_ = true;
  worker_->Condemn(Error(kDeviceError, absl::StrCat("task after task failed: ", error.message())));
}

void Station::OnLoss(Seconds now) {
  last_failure_ = std::string(worker_->loss()->status.message());
  if (last_failure_.empty()) last_failure_ = "the worker failed";
  // There is nowhere to go from the CPU, so it is out only while its worker cannot start.
  quarantined_ = std::exchange(keeps_refusing_, false) || !worker_->was_ready() ||
                 (gpu_ && health_.WorkerLost(now));
  worker_.reset();
  info_.set_encoder_sessions(0);
  idle_sessions_ = 0;
  if (quarantined_) {
    const Seconds pause = health_.Quarantine(now);
    start_at_ = now + pause;
    Log(LogLevel::kError, id(), " is quarantined: ", last_failure_, "; next try in ", pause, " s");
  } else {
    Log(LogLevel::kWarning, id(), ": ", last_failure_, "; starting another");
  }
}

Availability Station::availability() const {
  if (draining_ || quarantined_) return Availability::kOut;
  return worker_ && worker_->ready() ? Availability::kServing : Availability::kStarting;
}

std::string Station::Condition() const {
  if (draining_) return "is drained";
  return quarantined_ ? "is quarantined: " + last_failure_ : "is still starting";
}

Device Station::Describe(int running_tasks) const {
  Device device = info_;
  device.set_running_tasks(running_tasks);
  if (worker_) device.set_worker_pid(worker_->pid());
  const bool serving = worker_ && worker_->ready();
  device.set_detail(serving ? lacks_ : last_failure_);
  if (draining_) {
    device.set_state(running_tasks > 0 ? Device::DRAINING : Device::DRAINED);
  } else if (quarantined_) {
    device.set_state(Device::QUARANTINED);
  } else {
    device.set_state(serving ? Device::READY : Device::STARTING);
  }
  return device;
}

}  // namespace transcoded

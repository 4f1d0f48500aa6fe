#include "server/daemon/fleet/worker_supervisor.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/errors.h"
#include "server/common/system/log.h"
#include "server/common/system/waker.h"
#include "server/daemon/fleet/discovery.h"

namespace transcoded::fleet {
namespace {

void Replace(const wire::Verdict& verdict, wire::Verdicts& verdicts) {
  auto& known = *verdicts.mutable_verdicts();
  const auto old = std::find_if(known.begin(), known.end(), [&](const wire::Verdict& other) {
    return other.feature() == verdict.feature();
  });
  *(old != known.end() ? &*old : known.Add()) = verdict;
}

}  // namespace

using transcode::v1::Device;

WorkerSupervisor::WorkerSupervisor(const FleetOptions& options, Reaper& reaper,
                                   std::optional<Gpu> gpu)
    : options_(options),
      reaper_(reaper),
      gpu_(std::move(gpu)),
      health_(options.quarantine_after, options.self_test_interval) {
  info_.set_id(gpu_ ? IdOf(*gpu_) : "cpu");
  info_.set_name(gpu_ ? gpu_->name : "CPU");
  if (gpu_) info_.set_uuid(gpu_->uuid);
}

void WorkerSupervisor::StartWorker(Seconds now) {
  wire::Command command = StartCommand(options_, info_.uuid());
  *command.mutable_start()->mutable_verdicts() = verdicts_;
  if (!last_failure_.empty()) {
    info_.set_restarts(info_.restarts() + 1);
    // A broken card must not come back only to have the next input blamed for it.
    command.mutable_start()->set_self_test(gpu_.has_value());
  }
  worker_ = std::make_unique<Worker>(options_, reaper_, std::move(command), now);
  announced_ = false;
}

void WorkerSupervisor::OnReady(const wire::Ready& ready) {
  quarantined_ = false;
  lacks_ = ready.detail();
  encoder_pending_ = ready.encoder_pending();
  if (!ready.name().empty()) info_.set_name(ready.name());
  if (gpu_) *info_.mutable_capabilities() = ready.capabilities();
  if (std::exchange(announced_, true)) return;
  Log(gpu_ ? LogLevel::kInfo : LogLevel::kDebug, id(), " (", info_.name(), ") is ready, worker ",
      worker_->pid(), lacks_.empty() ? "" : ": ", lacks_);
}

void WorkerSupervisor::OnHeartbeat(const wire::Heartbeat& heartbeat) {
  info_.set_free_memory_bytes(heartbeat.free_memory_bytes());
  info_.set_encoder_sessions(heartbeat.encoder_sessions());
  idle_sessions_ = heartbeat.idle_encoder_sessions();
}

void WorkerSupervisor::OnTaskSucceeded() {
  info_.set_finished_tasks(info_.finished_tasks() + 1);
  health_.TaskSucceeded();
}

void WorkerSupervisor::OnDeviceError(uint64_t task, const absl::Status& error) {
  if (!gpu_ || !worker_ || !health_.TaskFailed(task)) return;
  keeps_refusing_ = true;
  worker_->MarkLost(Error(kDeviceError, absl::StrCat("task after task failed: ", error.message())));
}

void WorkerSupervisor::OnDriverFault(const wire::DriverFault& fault) {
  Log(LogLevel::kWarning, id(), ": a fault of the driver: ", fault.detail());
  if (fault.feature().empty()) return;
  wire::Verdicts found;
  wire::Verdict& verdict = *found.add_verdicts();
  verdict.set_feature(fault.feature());
  verdict.set_detail("it failed in a job");
  Record(found);
}

wire::CheckGpu WorkerSupervisor::SelfTestRequest() const {
  wire::CheckGpu request;
  request.set_gpu_uuid(info_.uuid());
  *request.mutable_settled() = settled_;
  return request;
}

void WorkerSupervisor::OnSelfTested(const SelfTestRun::Result& result) {
  const transcode::v1::Finding* kernels = result.FailureOf("kernels");
  const transcode::v1::Finding* card = result.FailureOf("card");
  if (kernels != nullptr && !result.postponed) {
    failures_[CardFailure::kWholeCard] = SteadyNow();
    if (worker_) {
      keeps_refusing_ = true;
      worker_->MarkLost(Error(kDeviceError, "the self-test failed: " + kernels->detail()));
    }
  }
  if (result.postponed || !result.loss.ok() || kernels != nullptr || card != nullptr) {
    Log(LogLevel::kWarning, id(), ": the self-test ended early: ",
        !result.loss.ok()    ? std::string(result.loss.message())
        : kernels != nullptr ? kernels->detail()
        : card != nullptr    ? card->detail()
                             : "no session or no memory was free");
    return;
  }
  info_.set_self_tested(true);
  Log(LogLevel::kInfo, id(), " has run its self-test: ",
      info_.switched_off().empty() ? "nothing is switched off" : SwitchedOff());
}

void WorkerSupervisor::Record(const wire::Verdicts& found) {
  if (found.verdicts().empty()) return;
  for (const wire::Verdict& verdict : found.verdicts()) {
    if (!verdict.works() && std::count(info_.switched_off().begin(), info_.switched_off().end(),
                                       verdict.feature()) == 0) {
      Log(LogLevel::kWarning, id(), ": ", verdict.feature(),
          " is switched off: ", verdict.detail());
      failures_[verdict.feature()] = SteadyNow();
    }
    Replace(verdict, verdicts_);
    Replace(verdict, settled_);
  }
  ++verdicts_version_;
  info_.clear_switched_off();
  for (const wire::Verdict& verdict : verdicts_.verdicts()) {
    if (!verdict.works()) info_.add_switched_off(verdict.feature());
  }
  if (worker_) worker_->SetVerdicts(verdicts_, {});
}

bool WorkerSupervisor::WholeCardFailedSince(Seconds steady_time) const {
  const auto found = failures_.find(CardFailure::kWholeCard);
  return found != failures_.end() && found->second >= steady_time;
}

std::string WorkerSupervisor::SwitchedOff() const {
  if (info_.switched_off().empty()) return "";
  return "switched off: " + absl::StrJoin(info_.switched_off(), ", ");
}

void WorkerSupervisor::OnLoss(Seconds now) {
  last_failure_ = std::string(worker_->loss()->status.message());
  if (last_failure_.empty()) last_failure_ = "the worker failed";
  if (Is(worker_->loss()->status, kWrongPictures)) failures_[CardFailure::kWholeCard] = SteadyNow();
  // There is nowhere to go from the CPU, so it is out only while its worker cannot start.
  quarantined_ = std::exchange(keeps_refusing_, false) || !worker_->was_ready() ||
                 (gpu_ && !worker_->loss()->for_memory && health_.WorkerLost(now));
  worker_.reset();
  info_.set_encoder_sessions(0);
  idle_sessions_ = 0;
  if (quarantined_) {
    // What was found while it was failing may not hold once it works again.
    info_.set_self_tested(false);
    settled_.Clear();
    const Seconds pause = health_.Quarantine(now);
    start_at_ = now + pause;
    Log(LogLevel::kError, id(), " is quarantined: ", last_failure_, "; next try in ", pause, " s");
  } else {
    Log(LogLevel::kWarning, id(), ": ", last_failure_, "; starting another");
  }
}

schedule::Availability WorkerSupervisor::availability() const {
  if (draining_ || quarantined_) return schedule::Availability::kOut;
  return worker_ && worker_->ready() ? schedule::Availability::kServing
                                     : schedule::Availability::kStarting;
}

std::string WorkerSupervisor::Condition() const {
  if (draining_) return "is drained";
  return quarantined_ ? "is quarantined: " + last_failure_ : "is still starting";
}

Device WorkerSupervisor::Describe(int running_tasks) const {
  Device device = info_;
  device.set_running_tasks(running_tasks);
  if (worker_) device.set_worker_pid(worker_->pid());
  const bool serving = worker_ && worker_->ready();
  std::vector<std::string> details{serving ? lacks_ : last_failure_, SwitchedOff()};
  std::erase(details, "");
  device.set_detail(absl::StrJoin(details, "; "));
  if (draining_) {
    device.set_state(running_tasks > 0 ? Device::DRAINING : Device::DRAINED);
  } else if (quarantined_) {
    device.set_state(Device::QUARANTINED);
  } else {
    device.set_state(serving ? Device::READY : Device::STARTING);
  }
  return device;
}

}  // namespace transcoded::fleet

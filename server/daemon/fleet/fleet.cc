#include "server/daemon/fleet/fleet.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "server/common/system/log.h"
#include "server/daemon/fleet/dispatcher.h"
#include "server/daemon/schedule/cost.h"

namespace transcoded::fleet {

void Submission::Canceller::operator()(Fleet* fleet) const {
  {
    const MutexLock lock(fleet->mutex_);
    fleet->dispatcher_->Cancel(id);
  }
  fleet->waker_->Wake();
}

void Submission::RenewUrl(const std::string& url) const {
  const MutexLock lock(fleet_->mutex_);
  fleet_->dispatcher_->RenewUrl(fleet_.get_deleter().id, url);
}

absl::StatusOr<std::unique_ptr<Fleet>> Fleet::Start(const FleetOptions& options) {
  ASSIGN_OR_RETURN(std::shared_ptr<system::Waker> waker, system::Waker::Create());
  return std::make_unique<Fleet>(options, std::move(waker));
}

Fleet::Fleet(const FleetOptions& options, std::shared_ptr<system::Waker> waker)
    : options_(options),
      waker_(std::move(waker)),
      dispatcher_(std::make_unique<Dispatcher>(options)),
      supervisor_([this] { Supervise(); }) {}

Fleet::~Fleet() {
  stopping_ = true;
  waker_->Wake();
  supervisor_.join();
}

void Fleet::Supervise() {
  // Work is driven by events; the tick is only for deadlines.
  constexpr Seconds kTick = 0.1;
  while (!stopping_) {
    std::vector<pollfd> interests;
    {
      const MutexLock lock(mutex_);
      dispatcher_->Step();
      WakeDeviceWaiters();
      interests = dispatcher_->Interests();
    }
    waker_->Wait(kTick, std::move(interests));
  }
  // The end of this thread kills the workers, so they are given their chance to exit first.
  const MutexLock lock(mutex_);
  dispatcher_.reset();
}

void Fleet::WakeOnDeviceChange(const std::shared_ptr<system::Waker>& waker) {
  const MutexLock lock(mutex_);
  device_waiters_.insert(waker);
}

void Fleet::WakeDeviceWaiters() {
  const uint64_t changes = dispatcher_->devices().changes();
  if (std::exchange(device_changes_, changes) == changes) return;
  for (const std::weak_ptr<system::Waker>& waiter : std::exchange(device_waiters_, {})) {
    if (const std::shared_ptr<system::Waker> waker = waiter.lock()) waker->Wake();
  }
}

void Fleet::AddGpus(const GpuChoice& choice) {
  const MutexLock lock(mutex_);
  dispatcher_->AddGpus(choice);
  for (schedule::DeviceIndex i = schedule::kCpuDevice + 1;
       i < std::ssize(dispatcher_->supervisors()); ++i) {
    if (drained_.IsDrained(dispatcher_->supervisors()[i].gpu()->uuid))
      dispatcher_->devices().Drain(i, true);
  }
  waker_->Wake();
}

void Fleet::DeferGpus(std::shared_ptr<system::Waker> on_demand) {
  const MutexLock lock(mutex_);
  on_gpu_demand_ = std::move(on_demand);
}

bool Fleet::StartGpusFor(const schedule::Demand& demand) {
  const MutexLock lock(mutex_);
  if (!on_gpu_demand_ || !(demand.live || schedule::RepaysGpuStart(demand.work, options_.cores)))
    return true;
  if (!dispatcher_->devices().knows_gpus()) {
    on_gpu_demand_->Wake();
    return false;
  }
  const auto any_gpu_is = [&](schedule::Availability availability) REQUIRES(mutex_) {
    return std::ranges::any_of(dispatcher_->supervisors(), [&](const WorkerSupervisor& supervisor) {
      return supervisor.gpu() && supervisor.availability() == availability;
    });
  };
  return any_gpu_is(schedule::Availability::kServing) ||
         !any_gpu_is(schedule::Availability::kStarting);
}

absl::StatusOr<std::optional<schedule::DeviceIndex>> Fleet::FindDevice(
    const std::string& name) const {
  if (name.empty() || absl::EqualsIgnoreCase(name, "auto")) return std::nullopt;
  if (absl::EqualsIgnoreCase(name, "cpu")) return schedule::kCpuDevice;
  const MutexLock lock(mutex_);
  const std::deque<WorkerSupervisor>& supervisors = dispatcher_->supervisors();
  std::string known;
  for (schedule::DeviceIndex i = schedule::kCpuDevice + 1; i < std::ssize(supervisors); ++i) {
    if (IsNamed(*supervisors[i].gpu(), name)) return i;
    absl::StrAppend(&known, supervisors[i].id(), ", ");
  }
  return Error(kUnknownDevice,
               absl::StrCat("no device is called '", name, "'; the daemon has ", known, "cpu"));
}

Submission Fleet::Submit(AttemptRequest request) {
  auto shared_state = std::make_shared<SharedAttemptState>(request.waker);
  uint64_t id = 0;
  {
    const MutexLock lock(mutex_);
    id = dispatcher_->Submit(std::move(request), shared_state);
  }
  waker_->Wake();
  return {this, id, std::move(shared_state)};
}

absl::Status Fleet::CheckQueueNotFull() const {
  const MutexLock lock(mutex_);
  if (static_cast<int>(dispatcher_->queued()) < options_.max_queued) return absl::OkStatus();
  return Error(kNoCapacity, absl::StrCat("the queue is full at ", options_.max_queued,
                                         " jobs (--max-queued-jobs)"));
}

absl::StatusOr<std::optional<ExplainedPlacement>> Fleet::Preview(const schedule::Demand& demand) {
  const MutexLock lock(mutex_);
  const Explainer explainer = dispatcher_->devices().explainer();
  const auto placement = dispatcher_->scheduler().Preview(demand);
  if (!placement.ok()) return explainer.Explain(demand, placement.status());
  if (!placement->has_value()) return std::nullopt;
  return explainer.Explain(demand, **placement);
}

absl::StatusOr<std::optional<schedule::PartLayout>> Fleet::LayOutParts(
    const schedule::Demand& demand, int max_parts) {
  const MutexLock lock(mutex_);
  auto split = dispatcher_->scheduler().LayOutParts(demand, max_parts);
  if (!split.ok()) return dispatcher_->devices().explainer().Explain(demand, split.status());
  return split;
}

absl::StatusOr<std::vector<schedule::RenditionGroup>> Fleet::SpreadLive(
    const schedule::Demand& demand) {
  const MutexLock lock(mutex_);
  auto groups =
      schedule::SpreadLive(dispatcher_->scheduler().machine(), demand, dispatcher_->now());
  if (!groups.ok()) return dispatcher_->devices().explainer().Explain(demand, groups.status());
  return groups;
}

std::string Fleet::DeviceId(schedule::DeviceIndex device) const {
  const MutexLock lock(mutex_);
  return dispatcher_->supervisors()[device].id();
}

void Fleet::ForgiveWorkerLoss(schedule::DeviceIndex device) {
  const MutexLock lock(mutex_);
  dispatcher_->devices()[device].ForgiveWorkerLoss();
}

std::unique_ptr<Fleet, Fleet::SelfTestResumer> Fleet::SuspendSelfTests() {
  const MutexLock lock(mutex_);
  dispatcher_->devices().self_tests().Suspend();
  return {this, {}};
}

void Fleet::SelfTestResumer::operator()(Fleet* fleet) const {
  const MutexLock lock(fleet->mutex_);
  fleet->dispatcher_->devices().self_tests().Resume();
}

void Fleet::Record(schedule::DeviceIndex device, const wire::Verdicts& found) {
  const MutexLock lock(mutex_);
  dispatcher_->devices()[device].Record(found);
}

void Fleet::OnSelfTested(schedule::DeviceIndex device, const SelfTestRun::Result& result) {
  const MutexLock lock(mutex_);
  dispatcher_->devices()[device].OnSelfTested(result);
  waker_->Wake();
}

std::vector<CardFailure> Fleet::Failures() const {
  const MutexLock lock(mutex_);
  std::vector<CardFailure> failures;
  for (const WorkerSupervisor& supervisor : dispatcher_->supervisors()) {
    for (const auto& [feature, found_at] : supervisor.failures()) {
      failures.push_back({supervisor.id(), feature, found_at});
    }
  }
  return failures;
}

std::vector<transcode::v1::Device> Fleet::ListDevices() const {
  const MutexLock lock(mutex_);
  std::vector<transcode::v1::Device> devices;
  for (schedule::DeviceIndex i = schedule::kCpuDevice + 1;
       i < std::ssize(dispatcher_->supervisors()); ++i) {
    devices.push_back(dispatcher_->devices().Describe(i));
  }
  devices.push_back(dispatcher_->devices().Describe(schedule::kCpuDevice));
  return devices;
}

FleetStatistics Fleet::Statistics() const {
  const MutexLock lock(mutex_);
  return dispatcher_->Statistics();
}

std::set<std::string> Fleet::StalledJobs() const {
  const MutexLock lock(mutex_);
  return dispatcher_->StalledJobs();
}

absl::StatusOr<transcode::v1::Device> Fleet::Drain(const std::string& name, bool undo) {
  ASSIGN_OR_RETURN(const std::optional<schedule::DeviceIndex> device, FindDevice(name));
  if (device.value_or(schedule::kCpuDevice) == schedule::kCpuDevice) {
    return Error(kInvalidSpec, "only a GPU can be drained; name it as gpu:N or by its UUID");
  }
  const MutexLock draining(drain_mutex_);
  MutexLock lock(mutex_);
  dispatcher_->devices().Drain(*device, !undo);
  transcode::v1::Device described = dispatcher_->devices().Describe(*device);
  lock.Unlock();
  waker_->Wake();
  // A full disk must not keep a failing card in service.
  if (const absl::Status status = drained_.Set(described.uuid(), !undo); !status.ok()) {
    described.set_detail(absl::StrCat("a restart will forget this: ", status.message()));
    Log(LogLevel::kWarning, described.id(), ": ", described.detail());
  }
  return described;
}

}  // namespace transcoded::fleet

#include "server/daemon/fleet/dispatcher.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/errors.h"
#include "server/common/system/cpu_priority.h"
#include "server/common/system/log.h"
#include "server/daemon/fleet/translate.h"

namespace transcoded {
namespace {

// Starting contexts at once is slower than in turn, but a card that hangs must not hold up the
// rest.
constexpr Seconds kStartStagger = 0.25;

constexpr int kMaxSoloInspections = 4;

}  // namespace

Dispatcher::Dispatcher(FleetOptions options)
    : options_(std::move(options)),
      last_reading_(SteadyNow()),
      scheduler_(options_.cores, [this] { return now_; }),
      inspector_(options_, reaper_, std::nullopt),
      self_tests_(options_, reaper_, supervisors_) {
  supervisors_.emplace_back(options_, reaper_, std::nullopt);
  counts_.devices.emplace_back();
}

void Dispatcher::AddGpus(const GpuChoice& choice) {
  knows_gpus_ = true;
  ++device_changes_;
  why_no_gpu_ = choice.why_none;
  for (const Gpu& gpu : choice.gpus) {
    scheduler_.AddGpu();
    supervisors_.emplace_back(options_, reaper_, gpu);
    counts_.devices.emplace_back();
  }
}

uint64_t Dispatcher::Submit(AttemptRequest request,
                            std::shared_ptr<SharedAttemptState> shared_state) {
  const uint64_t id = ++last_id_;
  request.command.set_id(id);
  if (request.command.has_inspect()) {
    waiting_inspections_[request.task] = id;
    inspections(request.demand.own_worker).Add(request.task, request.demand.client);
  } else {
    waiting_tasks_[request.task] = id;
    scheduler_.Enqueue(request.task, request.demand);
  }
  attempts_.emplace(
      id, Attempt{std::move(request), std::move(shared_state), JobLogScope::CurrentJob(), now_});
  return id;
}

void Dispatcher::Cancel(uint64_t id) {
  const auto found = attempts_.find(id);
  if (found == attempts_.end()) return;
  Attempt& attempt = found->second;
  if (attempt.worker != nullptr && !attempt.own_worker) {
    attempt.worker->Cancel(id);
  } else {
    Finish(id, {Error(kCancelled, "cancelled")});
  }
}

void Dispatcher::RenewUrl(uint64_t id, const std::string& url) {
  const auto found = attempts_.find(id);
  if (found == attempts_.end() || found->second.worker == nullptr) return;
  found->second.shared_state->Update([](AttemptState& state) { state.wants_url = false; });
  found->second.worker->RenewUrl(id, url);
}

void Dispatcher::Step() {
  AdvanceClock();
  if (const auto available = memory_.Poll(now_)) scheduler_.ObserveHostMemory(*available);
  for (DeviceIndex i = 0; i < std::ssize(supervisors_); ++i) PollSharedWorker(supervisors_[i], i);
  PollSharedWorker(inspector_, std::nullopt);
  PollOwnWorkers();
  StartWorkers();
  SyncAvailability();
  for (const bool solo : {false, true}) StartInspections(solo);
  StartTasks();
  StopPreempted();
  MakeWayForLive();
  self_tests_.Step(scheduler_.machine(), now_);
  TellOwnWorkersOfVerdicts();
  reaper_.Poll();
}

// Time in which the daemon itself stood still, as in a paused container, is not held against the
// workers.
void Dispatcher::AdvanceClock() {
  constexpr Seconds kLongestStep = 1;
  const Seconds reading = SteadyNow();
  now_ += std::min(reading - std::exchange(last_reading_, reading), kLongestStep);
}

std::vector<pollfd> Dispatcher::Interests() const {
  std::vector<pollfd> interests;
  const auto add = [&](const Worker* worker) {
    if (worker != nullptr) interests.push_back(worker->interest());
  };
  add(inspector_.worker());
  for (const WorkerSupervisor& supervisor : supervisors_) add(supervisor.worker());
  for (const auto& [id, attempt] : attempts_) add(attempt.own_worker.get());
  if (const std::optional<pollfd> test = self_tests_.interest()) interests.push_back(*test);
  return interests;
}

void Dispatcher::PollSharedWorker(WorkerSupervisor& supervisor, std::optional<DeviceIndex> device) {
  Worker* worker = supervisor.worker();
  if (worker == nullptr) return;
  for (const wire::Event& event : worker->Poll(now_)) {
    if (event.has_ready()) {
      supervisor.OnReady(event.ready());
      ++device_changes_;
      if (supervisor.gpu()) scheduler_.Describe(*device, ToCard(event.ready()));
    } else if (event.has_heartbeat()) {
      const wire::Heartbeat& beat = event.heartbeat();
      supervisor.OnHeartbeat(beat);
      OnProgress(*worker, beat);
      if (supervisor.gpu() && beat.has_load()) {
        counts_.devices[*device].decoder_busy = beat.load().decoder_busy();
        counts_.devices[*device].encoder_busy = beat.load().encoder_busy();
      }
      if (supervisor.gpu()) {
        scheduler_.Observe(*device, {beat.free_memory_bytes(), beat.load().decoder_busy(),
                                     beat.load().encoder_busy()});
      }
    } else if (event.has_wants_url()) {
      OnWantsUrl(*worker, event.id());
    } else if (event.has_done()) {
      OnDone(*worker, event);
    } else if (event.has_driver_fault() && device) {
      OnDriverFault(*device, event.driver_fault());
    }
  }
  if (worker->loss()) {
    OnLoss(*worker);
    supervisor.OnLoss(now_);
  }
}

void Dispatcher::PollOwnWorkers() {
  std::vector<uint64_t> ids;
  for (const auto& [id, attempt] : attempts_) {
    if (attempt.own_worker) ids.push_back(id);
  }
  for (const uint64_t id : ids) {
    Attempt& attempt = attempts_.at(id);
    // Finishing the attempt would destroy the worker while it is in use here.
    std::unique_ptr<Worker> worker = std::move(attempt.own_worker);
    const bool was_ready = worker->was_ready();
    const Placement placement = attempt.lease ? attempt.lease->placement() : Placement();
    for (const wire::Event& event : worker->Poll(now_)) {
      if (const wire::DriverFault& fault = event.driver_fault(); event.has_driver_fault()) {
        OnDriverFault(fault.on_decode_gpu() ? placement.decode_device : placement.device, fault);
      }
      if (event.has_heartbeat()) OnProgress(*worker, event.heartbeat());
      if (event.has_wants_url()) OnWantsUrl(*worker, event.id());
      if (event.has_done()) OnDone(*worker, event);
    }
    if (worker->loss()) OnLoss(*worker);
    if (!attempts_.contains(id)) continue;
    if (!was_ready && worker->ready()) Assign(attempt);
    attempt.own_worker = std::move(worker);
  }
}

void Dispatcher::TellOwnWorkersOfVerdicts() {
  for (auto& [id, attempt] : attempts_) {
    if (!attempt.own_worker || !attempt.lease) continue;
    const WorkerSupervisor& gpu = supervisors_[attempt.lease->placement().device];
    const WorkerSupervisor& decode_gpu = supervisors_[attempt.lease->placement().decode_device];
    if (gpu.WholeCardFailedSince(attempt.own_worker_since) ||
        decode_gpu.WholeCardFailedSince(attempt.own_worker_since)) {
      attempt.own_worker->MarkLost(Error(kDeviceError, "the GPU failed its self-test"));
    }
    const int version = gpu.verdicts_version() + decode_gpu.verdicts_version();
    if (std::exchange(attempt.verdicts_version, version) != version) {
      attempt.own_worker->SetVerdicts(gpu.verdicts(), decode_gpu.verdicts());
    }
  }
}

void Dispatcher::StartWorkers() {
  if (inspector_.NeedsWorker(now_)) inspector_.StartWorker(now_);
  for (WorkerSupervisor& supervisor : supervisors_) {
    if (!supervisor.NeedsWorker(now_)) continue;
    if (supervisor.gpu()) {
      const Worker* previous = starting_gpu_ != nullptr ? starting_gpu_->worker() : nullptr;
      if (previous != nullptr && !previous->ready() && now_ < next_gpu_start_) continue;
      starting_gpu_ = &supervisor;
      next_gpu_start_ = now_ + kStartStagger;
    }
    supervisor.StartWorker(now_);
  }
}

void Dispatcher::SyncAvailability() {
  for (DeviceIndex i = 0; i < std::ssize(supervisors_); ++i) {
    const Availability availability = supervisors_[i].availability();
    if (availability != scheduler_.machine().devices[i].availability) ++device_changes_;
    scheduler_.SetAvailability(i, availability);
  }
}

void Dispatcher::MakeWayForLive() {
  constexpr Seconds kInterval = 0.25;
  if (scheduler_.machine().cores.live_load == 0 || now_ < next_demotion_) return;
  next_demotion_ = now_ + kInterval;
  std::set<pid_t> workers;
  for (const auto& [id, attempt] : attempts_) {
    if (attempt.worker != nullptr && !attempt.request.demand.live) {
      workers.insert(attempt.worker->pid());
    }
  }
  for (const pid_t worker : workers) DemoteBatchThreads(worker);
}

void Dispatcher::StartInspections(bool solo) {
  const Availability availability = inspector_.availability();
  if (waiting_inspections_.empty() || availability == Availability::kStarting) return;
  int slots = solo ? kMaxSoloInspections : std::max(8, static_cast<int>(2 * options_.cores));
  for (const auto& [id, attempt] : attempts_) {
    // One that waits for the network has only a thread, and there is at most one for each call.
    if (!solo && attempt.input.stalled()) continue;
    const AttemptRequest& request = attempt.request;
    if (attempt.worker != nullptr && request.command.has_inspect() &&
        request.demand.own_worker == solo)
      --slots;
  }
  while (availability == Availability::kOut || slots-- > 0) {
    const std::optional<TaskId> task = inspections(solo).TakeNext();
    if (!task) return;
    const uint64_t id = waiting_inspections_.extract(*task).mapped();
    if (availability == Availability::kOut) {
      Finish(id, {Error(kDeviceUnavailable, "cpu " + inspector_.Condition())});
    } else {
      Launch(attempts_.at(id), inspector_, nullptr);
    }
  }
}

void Dispatcher::StartTasks() {
  for (Scheduler::Decision& decision : scheduler_.Dispatch()) {
    const uint64_t id = waiting_tasks_.extract(decision.task).mapped();
    Attempt& attempt = attempts_.at(id);
    const Demand& demand = attempt.request.demand;
    if (!decision.lease.ok()) {
      Finish(id, {explainer().Explain(demand, decision.lease.status())});
      continue;
    }
    const Placement& placement = attempt.lease.emplace(*std::move(decision.lease)).placement();
    wire::RunTask& run = *attempt.request.command.mutable_run_task();
    run.set_use_nvdec(placement.route.nvdec);
    for (size_t i = 0; i < demand.work.encodes.size(); ++i) {
      run.add_use_nvenc(placement.route.nvenc[i]);
    }
    run.set_slowest_nvenc_preset(placement.route.slowest_nvenc_preset);
    run.set_cpu_threads(placement.cpu_threads);
    const bool two_gpus = placement.decode_device != placement.device;
    Launch(attempt, supervisors_[placement.device],
           two_gpus ? &supervisors_[placement.decode_device] : nullptr);
    ExplainedPlacement placed = explainer().Explain(demand, placement);
    counts_.waits.Add(now_ - attempt.submitted);
    counts_.CountFallbacks(scheduler_.machine(), demand, placement,
                           attempt.request.gave_up_on_gpus);
    const JobLogScope log_scope(attempt.job);
    Log(LogLevel::kDebug, "task ", decision.task, " starts with ", placement.cpu_threads,
        " threads: ", placed.reason);
    attempt.shared_state->Update([&](AttemptState& state) { state.placed = std::move(placed); });
  }
}

void Dispatcher::StopPreempted() {
  if (scheduler_.preempting() == 0) return;
  for (auto next = attempts_.begin(); next != attempts_.end();) {
    // Cancelling may erase it.
    auto& [id, attempt] = *next++;
    if (attempt.lease && attempt.lease->preempted() && !std::exchange(attempt.stopping, true))
      Cancel(id);
  }
}

void Dispatcher::Launch(Attempt& attempt, WorkerSupervisor& supervisor,
                        const WorkerSupervisor* decoder) {
  if (!attempt.request.demand.own_worker && decoder == nullptr) {
    attempt.worker = supervisor.worker();
    Assign(attempt);
    return;
  }
  wire::Command start = StartCommand(options_, supervisor.gpu() ? supervisor.gpu()->uuid : "");
  *start.mutable_start()->mutable_verdicts() = supervisor.verdicts();
  if (decoder != nullptr) {
    start.mutable_start()->set_decode_gpu_uuid(decoder->gpu()->uuid);
    *start.mutable_start()->mutable_decode_gpu_verdicts() = decoder->verdicts();
  }
  attempt.own_worker = std::make_unique<Worker>(options_, reaper_, std::move(start), now_);
  attempt.own_worker_since = SteadyNow();
  attempt.worker = attempt.own_worker.get();
}

void Dispatcher::Assign(Attempt& attempt) {
  attempt.worker->Assign(attempt.request.command, std::move(attempt.request.descriptors), now_);
}

absl::StatusOr<std::optional<ExplainedPlacement>> Dispatcher::Preview(const Demand& demand) {
  const absl::StatusOr<std::optional<Placement>> placement = scheduler_.Preview(demand);
  if (!placement.ok()) return explainer().Explain(demand, placement.status());
  if (!placement->has_value()) return std::nullopt;
  return explainer().Explain(demand, **placement);
}

absl::StatusOr<std::optional<Split>> Dispatcher::PlanSplit(const Demand& demand, int max_parts) {
  absl::StatusOr<std::optional<Split>> split = scheduler_.PlanSplit(demand, max_parts);
  if (!split.ok()) return explainer().Explain(demand, split.status());
  return split;
}

absl::StatusOr<std::vector<RenditionGroup>> Dispatcher::SpreadLive(const Demand& demand) const {
  auto groups = transcoded::SpreadLive(scheduler_.machine(), demand, now_);
  if (!groups.ok()) return explainer().Explain(demand, groups.status());
  return groups;
}

transcode::v1::Device Dispatcher::Describe(DeviceIndex device) const {
  transcode::v1::Device info =
      supervisors_[device].Describe(scheduler_.machine().devices[device].tasks);
  if (supervisors_.size() == 1 && info.detail().empty()) info.set_detail("no GPU: " + why_no_gpu_);
  return info;
}

std::set<std::string> Dispatcher::StalledJobs() const {
  std::set<std::string> jobs;
  for (const auto& [id, attempt] : attempts_) {
    if (attempt.input.stalled() || scheduler_.IsBypassed(attempt.request.task))
      jobs.insert(attempt.job);
  }
  return jobs;
}

void Dispatcher::Drain(DeviceIndex device, bool draining) {
  WorkerSupervisor& supervisor = supervisors_[device];
  supervisor.SetDraining(draining);
  if (draining && supervisor.worker() != nullptr) supervisor.worker()->ReleaseIdle();
  SyncAvailability();
  Log(LogLevel::kInfo, supervisor.id(), draining ? " is draining" : " is back in service");
}

}  // namespace transcoded

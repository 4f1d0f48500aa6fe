#include "server/daemon/fleet/dispatcher.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/errors.h"
#include "server/common/system/cpu_priority.h"
#include "server/common/system/log.h"

namespace transcoded::fleet {
namespace {

constexpr int kMaxSoloInspections = 4;

void SetPlacement(const schedule::Placement& placement, const schedule::Work& work,
                  wire::RunTask& run) {
  run.set_use_nvdec(placement.route.nvdec);
  for (size_t i = 0; i < work.encodes.size(); ++i) {
    const schedule::EncoderKind kind = placement.route.encoders[i];
    run.add_encoders(kind == schedule::EncoderKind::kNvenc  ? transcode::v1::ENCODER_NVENC
                     : kind == schedule::EncoderKind::kCuda ? transcode::v1::ENCODER_CUDA
                                                            : transcode::v1::ENCODER_SOFTWARE);
  }
  run.set_slowest_nvenc_preset(placement.route.slowest_nvenc_preset);
  run.set_cpu_threads(placement.cpu_threads);
}

}  // namespace

Dispatcher::Dispatcher(FleetOptions options)
    : options_(std::move(options)),
      last_reading_(SteadyNow()),
      scheduler_(options_.cores, [this] { return now_; }),
      devices_(options_, reaper_, scheduler_) {
  counts_.devices.emplace_back();
}

void Dispatcher::AddGpus(const GpuChoice& choice) {
  devices_.AddGpus(choice);
  counts_.devices.resize(supervisors().size());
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
  for (schedule::DeviceIndex i = 0; i < std::ssize(supervisors()); ++i)
    PollSharedWorker(devices_[i], i);
  PollSharedWorker(devices_.inspector(), std::nullopt);
  PollOwnWorkers();
  devices_.StartWorkers(now_);
  for (const bool solo : {false, true}) StartInspections(solo);
  StartTasks();
  StopPreempted();
  MakeWayForLive();
  devices_.self_tests().Step(scheduler_.machine(), now_);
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
  add(devices_.inspector().worker());
  for (const WorkerSupervisor& supervisor : supervisors()) add(supervisor.worker());
  for (const auto& [id, attempt] : attempts_) add(attempt.own_worker.get());
  if (const std::optional<pollfd> test = devices_.self_tests().interest())
    interests.push_back(*test);
  return interests;
}

void Dispatcher::MakeWayForLive() {
  constexpr Seconds kInterval = 0.25;
  const auto is_segment = [](const auto& attempt) {
    return attempt.second.request.demand.role == schedule::TaskRole::kSegment;
  };
  if (now_ < next_demotion_ ||
      (scheduler_.machine().cores.live_load == 0 && std::ranges::none_of(attempts_, is_segment))) {
    return;
  }
  next_demotion_ = now_ + kInterval;
  std::set<pid_t> workers;
  for (const auto& [id, attempt] : attempts_) {
    if (attempt.worker != nullptr && !attempt.request.demand.live) {
      workers.insert(attempt.worker->pid());
    }
  }
  for (const pid_t worker : workers) system::DemoteBatchThreads(worker);
}

void Dispatcher::StartInspections(bool solo) {
  const schedule::Availability availability = devices_.inspector().availability();
  if (waiting_inspections_.empty() || availability == schedule::Availability::kStarting) return;
  int slots = solo ? kMaxSoloInspections : std::max(8, static_cast<int>(2 * options_.cores));
  for (const auto& [id, attempt] : attempts_) {
    // One that waits for the network has only a thread, and there is at most one for each call.
    if (!solo && attempt.input.stalled()) continue;
    const AttemptRequest& request = attempt.request;
    if (attempt.worker != nullptr && request.command.has_inspect() &&
        request.demand.own_worker == solo)
      --slots;
  }
  while (availability == schedule::Availability::kOut || slots-- > 0) {
    const std::optional<schedule::TaskId> task = inspections(solo).TakeNext();
    if (!task) return;
    const uint64_t id = waiting_inspections_.extract(*task).mapped();
    if (availability == schedule::Availability::kOut) {
      Finish(id, {Error(kDeviceUnavailable, "cpu " + devices_.inspector().Condition())});
    } else {
      Launch(attempts_.at(id), devices_.inspector(), nullptr);
    }
  }
}

void Dispatcher::StartTasks() {
  for (schedule::Scheduler::Decision& decision : scheduler_.Dispatch()) {
    const uint64_t id = waiting_tasks_.extract(decision.task).mapped();
    Attempt& attempt = attempts_.at(id);
    const schedule::Demand& demand = attempt.request.demand;
    if (!decision.lease.ok()) {
      Finish(id, {devices_.explainer().Explain(demand, decision.lease.status())});
      continue;
    }
    const schedule::Placement& placement =
        attempt.lease.emplace(*std::move(decision.lease)).placement();
    if (wire::Command& command = attempt.request.command; command.has_run_task()) {
      SetPlacement(placement, demand.work, *command.mutable_run_task());
    }
    const bool two_gpus = placement.decode_device != placement.device;
    Launch(attempt, devices_[placement.device],
           two_gpus ? &devices_[placement.decode_device] : nullptr);
    ExplainedPlacement placed = devices_.explainer().Explain(demand, placement);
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

}  // namespace transcoded::fleet

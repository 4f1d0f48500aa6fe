// What the dispatcher makes of its workers' reports and losses. dispatcher.cc starts the work.
#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "server/common/control/failure.h"
#include "server/daemon/fleet/dispatcher.h"

namespace transcoded::fleet {

void Dispatcher::PollSharedWorker(WorkerSupervisor& supervisor,
                                  std::optional<schedule::DeviceIndex> device) {
  Worker* worker = supervisor.worker();
  if (worker == nullptr) return;
  for (const wire::Event& event : worker->Poll(now_)) {
    if (event.has_ready()) {
      devices_.OnReady(device, event.ready());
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
    const schedule::Placement placement =
        attempt.lease ? attempt.lease->placement() : schedule::Placement();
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
    const WorkerSupervisor& gpu = devices_[attempt.lease->placement().device];
    const WorkerSupervisor& decode_gpu = devices_[attempt.lease->placement().decode_device];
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

void Dispatcher::OnProgress(const Worker& worker, const wire::Heartbeat& heartbeat) {
  for (const wire::TaskProgress& progress : heartbeat.tasks()) {
    const auto found = attempts_.find(progress.id());
    if (found == attempts_.end() || found->second.worker != &worker) continue;
    Attempt& attempt = found->second;
    CountFrames(attempt, progress.frames());
    if (attempt.request.demand.remote_input) {
      attempt.input.Observe(progress.activity() == wire::TaskProgress::WAITING_FOR_PEER);
      if (attempt.lease) attempt.lease->SetStalled(attempt.input.stalled());
    }
    attempt.shared_state->Update([&](AttemptState& state) {
      state.frames = progress.frames();
      state.position_us = progress.position_us();
    });
  }
}

void Dispatcher::OnWantsUrl(const Worker& worker, uint64_t id) {
  const auto found = attempts_.find(id);
  if (found == attempts_.end() || found->second.worker != &worker) return;
  found->second.shared_state->Update([](AttemptState& state) { state.wants_url = true; });
}

void Dispatcher::OnDone(const Worker& worker, const wire::Event& event) {
  const auto found = attempts_.find(event.id());
  if (found == attempts_.end() || found->second.worker != &worker) return;
  const wire::Done& done = event.done();
  Finish(event.id(),
         {done.has_failure() ? control::FromFailure(done.failure()) : absl::OkStatus(), done});
}

void Dispatcher::OnDriverFault(schedule::DeviceIndex device, const wire::DriverFault& fault) {
  ++counts_.devices[device].driver_faults[fault.kind()];
  devices_[device].OnDriverFault(fault);
}

void Dispatcher::OnLoss(Worker& worker) {
  const Worker::Loss& loss = *worker.loss();
  if (loss.died && memory_.ExplainsDeath(now_)) worker.AttributeLossToMemory();
  // A copy, since each attempt that is finished gives up its lease.
  const schedule::HostMemoryLoad memory = scheduler_.machine().host_memory;
  for (auto next = attempts_.begin(); next != attempts_.end();) {
    const uint64_t id = next->first;
    const Attempt& attempt = (next++)->second;
    if (attempt.worker != &worker) continue;
    AttemptOutcome outcome{Error(kDeviceLost, loss.status.message())};
    if (loss.for_memory) {
      outcome.memory_kill = {attempt.lease ? attempt.lease->host_bytes() == memory.leased
                                           : attempt.request.demand.own_worker,
                             memory.leased > 0 ? 1.0 * memory.budget / memory.leased : 1};
    } else if (!worker.was_ready()) {
      // The worker never saw the input, so this is the device's failure.
      const bool full = Is(loss.status, kOutOfDeviceMemory) || Is(loss.status, kNoEncoderSession);
      outcome.status = full ? loss.status : Error(kDeviceError, loss.status.message());
    } else if (!Is(loss.status, kDeviceError)) {
      outcome.suspected =
          loss.stalled.empty() || std::count(loss.stalled.begin(), loss.stalled.end(), id) > 0;
    }
    Finish(id, std::move(outcome));
  }
}

// Draws the lessons of a task's outcome, for the scheduler and for the device's record.
void Dispatcher::RecordOutcome(Attempt& attempt, AttemptOutcome& outcome) {
  schedule::Lease& lease = *attempt.lease;
  WorkerSupervisor& supervisor = devices_[lease.placement().device];
  const auto release_idle = [](const WorkerSupervisor& holder) {
    if (holder.gpu() && holder.worker() != nullptr) holder.worker()->ReleaseIdle();
  };
  if (outcome.status.ok()) {
    lease.Finished();
    supervisor.OnTaskSucceeded();
  } else if (Is(outcome.status, kOutOfDeviceMemory)) {
    for (const schedule::DeviceIndex i :
         {lease.placement().device, lease.placement().decode_device}) {
      outcome.self_test_in_the_way |= devices_.self_tests().GiveWay(i, now_);
      release_idle(devices_[i]);
    }
    lease.RefusedMemory(outcome.self_test_in_the_way);
  } else if (Is(outcome.status, kNoEncoderSession)) {
    bool idle_sessions = false;
    for (schedule::DeviceIndex i = 0; i < std::ssize(supervisors()); ++i) {
      const std::optional<schedule::Card>& card = scheduler_.machine().devices[i].card;
      if (&devices_[i] != &supervisor && !(card && card->shares_session_cap)) continue;
      outcome.self_test_in_the_way |= devices_.self_tests().GiveWay(i, now_);
      idle_sessions |= devices_[i].idle_sessions() > 0;
      release_idle(devices_[i]);
    }
    outcome.too_many_sessions = lease.RefusedSession(idle_sessions || outcome.self_test_in_the_way);
    outcome.batch_in_the_way = lease.CanTakeSessions();
  } else if (attempt.stopping && Is(outcome.status, kCancelled)) {
    outcome.status = Error(kPreempted, "another task needed its sessions or its memory");
  } else if (Is(outcome.status, kDeviceError)) {
    supervisor.OnDeviceError(attempt.request.task, outcome.status);
  }
  if (supervisor.draining() || attempt.stopping) release_idle(supervisor);
}

void Dispatcher::Finish(uint64_t id, AttemptOutcome outcome) {
  auto entry = attempts_.extract(id);
  Attempt& attempt = entry.mapped();
  if (attempt.lease) {
    RecordOutcome(attempt, outcome);
    CountEnd(attempt, outcome);
  }
  if (attempt.worker == nullptr) {
    const schedule::Demand& demand = attempt.request.demand;
    inspections(demand.own_worker).Remove(attempt.request.task, demand.client);
    waiting_inspections_.erase(attempt.request.task);
    waiting_tasks_.erase(attempt.request.task);
    scheduler_.Withdraw(attempt.request.task);
  }
  attempt.shared_state->Update([&](AttemptState& state) { state.outcome = std::move(outcome); });
}

}  // namespace transcoded::fleet

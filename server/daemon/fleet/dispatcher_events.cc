// What the dispatcher makes of its workers' reports and losses. dispatcher.cc starts the work.
#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "server/common/control/failure.h"
#include "server/daemon/fleet/dispatcher.h"

namespace transcoded {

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
  Finish(event.id(), {done.has_failure() ? FromFailure(done.failure()) : absl::OkStatus(), done});
}

void Dispatcher::OnDriverFault(DeviceIndex device, const wire::DriverFault& fault) {
  ++counts_.devices[device].driver_faults[fault.kind()];
  supervisors_[device].OnDriverFault(fault);
}

void Dispatcher::OnLoss(Worker& worker) {
  const Worker::Loss& loss = *worker.loss();
  if (loss.died && memory_.ExplainsDeath(now_)) worker.AttributeLossToMemory();
  // A copy, since each attempt that is finished gives up its lease.
  const HostMemoryLoad memory = scheduler_.machine().host_memory;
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
  Lease& lease = *attempt.lease;
  WorkerSupervisor& supervisor = supervisors_[lease.placement().device];
  const auto release_idle = [](const WorkerSupervisor& holder) {
    if (holder.gpu() && holder.worker() != nullptr) holder.worker()->ReleaseIdle();
  };
  if (outcome.status.ok()) {
    lease.Finished();
    supervisor.OnTaskSucceeded();
  } else if (Is(outcome.status, kOutOfDeviceMemory)) {
    for (const DeviceIndex i : {lease.placement().device, lease.placement().decode_device}) {
      outcome.self_test_in_the_way |= self_tests_.GiveWay(i, now_);
      release_idle(supervisors_[i]);
    }
    lease.RefusedMemory(outcome.self_test_in_the_way);
  } else if (Is(outcome.status, kNoEncoderSession)) {
    bool idle_sessions = false;
    for (DeviceIndex i = 0; i < std::ssize(supervisors_); ++i) {
      const std::optional<Card>& card = scheduler_.machine().devices[i].card;
      if (&supervisors_[i] != &supervisor && !(card && card->shares_session_cap)) continue;
      outcome.self_test_in_the_way |= self_tests_.GiveWay(i, now_);
      idle_sessions |= supervisors_[i].idle_sessions() > 0;
      release_idle(supervisors_[i]);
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
    const Demand& demand = attempt.request.demand;
    inspections(demand.own_worker).Remove(attempt.request.task, demand.client);
    waiting_inspections_.erase(attempt.request.task);
    waiting_tasks_.erase(attempt.request.task);
    scheduler_.Withdraw(attempt.request.task);
  }
  attempt.shared_state->Update([&](AttemptState& state) { state.outcome = std::move(outcome); });
}

}  // namespace transcoded

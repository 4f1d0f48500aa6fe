#include "server/daemon/jobs/task.h"

#include <utility>

#include "base/status_macros.h"
#include "server/common/system/log.h"

namespace transcoded::jobs {

Task::Task(fleet::Fleet& fleet, std::shared_ptr<system::Waker> waker,
           transcode::worker::Command command, schedule::Demand demand, Prepare prepare,
           remote::RenewUrl renew_url, Seconds capacity_timeout)
    : fleet_(fleet),
      id_(fleet.NewTaskId()),
      waker_(std::move(waker)),
      command_(std::move(command)),
      demand_(std::move(demand)),
      prepare_(std::move(prepare)),
      renew_url_(std::move(renew_url)),
      policy_(capacity_timeout) {}

absl::StatusOr<bool> Task::Advance(bool on_air) {
  if (attempt_) {
    state_ = attempt_->Read();
    if (state_.placed && !running_since_) running_since_ = SteadyNow();
    if (state_.wants_url && !state_.outcome) {
      ASSIGN_OR_RETURN(const std::string url, renew_url_());
      attempt_->RenewUrl(url);
    }
    if (!state_.outcome) return false;
    if (state_.outcome->status.ok()) return true;
    RETURN_IF_ERROR(PlanRetry(*state_.outcome, on_air));
    if (on_retry_) on_retry_(state_);
    running_since_.reset();
    attempt_.reset();
    state_ = {};
  }
  if (SteadyNow() >= next_attempt_) {
    ASSIGN_OR_RETURN(control::TaskFiles descriptors, prepare_());
    attempt_ = fleet_.Submit(
        {id_, command_, std::move(descriptors), demand_, waker_, !policy_.fallback_note().empty()});
  }
  return false;
}

absl::Status Task::PlanRetry(const fleet::AttemptOutcome& outcome, bool on_air) {
  const schedule::Placement placement =
      state_.placed ? state_.placed->placement : schedule::Placement();
  const Seconds now = SteadyNow();
  const AttemptFailure failure{.status = outcome.status,
                               .device = placement.device,
                               .sessions = placement.route.sessions(),
                               .suspected = outcome.suspected,
                               .too_many_sessions = outcome.too_many_sessions,
                               .memory_kill = outcome.memory_kill,
                               .encoders = placement.route.encoders,
                               .batch_in_the_way = outcome.batch_in_the_way,
                               .self_test_in_the_way = outcome.self_test_in_the_way,
                               .on_air = on_air,
                               .made_frames = state_.frames > 0,
                               .run_time = now - running_since_.value_or(now)};
  const absl::StatusOr<Seconds> pause = policy_.Next(failure, demand_, now);
  if (const std::optional<schedule::DeviceIndex> device = policy_.TakeDeviceToForgive())
    fleet_.ForgiveWorkerLoss(*device);
  if (!pause.ok()) return pause.status();
  Log(IsRefusal(outcome.status) ? LogLevel::kDebug : LogLevel::kInfo, "task ", id_,
      " will be tried again: ", outcome.status.message());
  next_attempt_ = now + *pause;
  return absl::OkStatus();
}

std::vector<std::string> Task::Notes() const {
  std::vector<std::string> notes = state_.placed->notes;
  const std::string& note =
      policy_.fallback_note().empty() ? policy_.fault_note() : policy_.fallback_note();
  if (!note.empty()) notes.push_back(note);
  return notes;
}

absl::Status RunToEnd(Task& task, Call& call) {
  while (true) {
    ASSIGN_OR_RETURN(const bool done, task.Advance());
    if (done) return absl::OkStatus();
    RETURN_IF_ERROR(call.Wait());
  }
}

}  // namespace transcoded::jobs

#include "server/daemon/channels/channel_runner.h"

#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/ascii.h"
#include "base/status_macros.h"
#include "base/thread.h"
#include "server/common/system/log.h"
#include "server/daemon/queue/job_message.h"

namespace transcoded::channels {
namespace {

// A run that lasts this long has shown that its failure is not the last one over again.
constexpr Seconds kSteadyRun = 30;
constexpr int kClosingTries = 3;

// None, 0.5 s, 1 s, 2 s, and then 4 s each time.
Seconds RestartPause(int earlier_failures) {
  return earlier_failures == 0 ? 0 : 0.25 * (1 << std::min(earlier_failures, 4));
}

v1::Channel::State StateOfRun(const v1::ChannelStatus& status) {
  const auto on_air = [&](int source) {
    return source < status.sources_size() &&
           status.sources(source).state() == v1::ChannelSource::ON_AIR;
  };
  if (on_air(0)) return v1::Channel::LIVE;
  return on_air(1) ? v1::Channel::BACKUP : v1::Channel::WAITING;
}

std::string InWords(v1::Channel::State entered) {
  if (entered == v1::Channel::BACKUP) return "on its backup";
  // A runner begins in this state, and returns to it only as it ends.
  if (entered == v1::Channel::STARTING) return "handed back";
  return absl::AsciiStrToLower(v1::Channel::State_Name(entered));
}

}  // namespace

absl::StatusOr<std::shared_ptr<ChannelRunner>> ChannelRunner::Start(
    const jobs::Services& services, ChannelWebhooks& webhooks, const store::ChannelRecord& record,
    Seconds lease_end, std::function<void()> on_end) {
  ASSIGN_OR_RETURN(std::shared_ptr<system::Waker> waker, system::Waker::Create());
  auto runner =
      std::make_shared<ChannelRunner>(services, webhooks, record, lease_end, std::move(waker));
  const auto run = [self = runner.get(), on_end = std::move(on_end)] {
    self->Run();
    on_end();
  };
  ASSIGN_OR_RETURN(runner->thread_, StartThread(run));
  return runner;
}

ChannelRunner::ChannelRunner(const jobs::Services& services, ChannelWebhooks& webhooks,
                             const store::ChannelRecord& record, Seconds lease_end,
                             std::shared_ptr<system::Waker> waker)
    : services_(services),
      webhooks_(webhooks),
      lease_(store::LeaseOf(record)),
      owner_(record.owner),
      spec_(SpecOf(record)),
      waker_(std::move(waker)),
      order_(record.goal == store::ChannelGoal::kRun ? Order::kRun : Order::kStop),
      lease_end_(lease_end),
      channel_(ToChannelMessage(record, ReportedRun(record))) {
  // A stopped channel's error is that of its stop.
  if (record.goal != store::ChannelGoal::kRun) channel_.clear_error();
}

ChannelRunner::~ChannelRunner() { Command(Order::kAbandon); }

ChannelRunner::Order ChannelRunner::order() const {
  const MutexLock lock(mutex_);
  return CurrentOrder();
}

Seconds ChannelRunner::lease_end() const {
  const MutexLock lock(mutex_);
  return lease_end_;
}

// The run's own thread sees the lease end, since the one that renews it may be stuck.
ChannelRunner::Order ChannelRunner::CurrentOrder() const {
  if (!ended_ && SteadyNow() >= lease_end_) order_ = Order::kAbandon;
  return order_;
}

void ChannelRunner::Command(Order order) {
  const JobLogScope scope("channel-" + lease_.name, owner_);
  const MutexLock lock(mutex_);
  if (CurrentOrder() != Order::kRun && order != Order::kAbandon) return;
  order_ = order;
  if (order == Order::kStop) {
    // A stopped channel's error says that its outputs may be unfinished.
    channel_.clear_error();
    if (Enter(v1::Channel::STOPPING)) Notify();
  }
  waker_->Wake();
}

void ChannelRunner::SetLeaseEnd(Seconds end) {
  const MutexLock lock(mutex_);
  lease_end_ = end;
}

void ChannelRunner::Report(const v1::ChannelStatus& status) {
  const MutexLock lock(mutex_);
  const bool outputs_changed = CurrentOrder() == Order::kRun && CompareOutputs(status);
  if (order_ == Order::kRun) LogSourceErrors(status);
  *channel_.mutable_status() = status;
  if (order_ != Order::kRun) return;
  const v1::Channel::State state = StateOfRun(status);
  if (state != v1::Channel::WAITING) channel_.clear_error();
  if (Enter(state) || outputs_changed) Notify();
}

void ChannelRunner::Conclude(v1::Channel::State state) {
  const JobLogScope scope("channel-" + lease_.name, owner_);
  const MutexLock lock(mutex_);
  channel_.clear_node();
  if (Enter(state)) Notify();
}

v1::Channel ChannelRunner::Describe() const {
  const MutexLock lock(mutex_);
  return channel_;
}

store::ChannelReport ChannelRunner::ToReport() const {
  v1::Channel channel = Describe();
  channel.clear_spec();
  return {lease_, channel.restarts(), channel.SerializeAsString()};
}

void ChannelRunner::Run() {
  const JobLogScope scope("channel-" + lease_.name, owner_);
  MutexLock lock(mutex_);
  Log(LogLevel::kInfo, "the channel is ", order_ == Order::kRun ? "starting" : "stopping");
  if (notifications_ == 0) Notify();
  lock.Unlock();
  KeepRunning();
  lock.Lock();
  channel_.clear_status();
  if (CurrentOrder() == Order::kAbandon) {
    Log(LogLevel::kWarning, "the channel is abandoned, since this node has lost its lease");
  }
  ended_ = true;
}

absl::Status ChannelRunner::RunOnce() {
  RETURN_IF_ERROR(spec_.status());
  return jobs::RunChannel(services_, *spec_, lease_.name, owner_, *this, waker_);
}

void ChannelRunner::KeepRunning() {
  for (int failures = 0; order() == Order::kRun; ++failures) {
    const Seconds began = SteadyNow();
    const absl::Status status = RunOnce();
    if (order() != Order::kRun) {
      if (status.ok()) return;
      RecordFailure(status);
      break;
    }
    RecordFailure(status.ok() ? Error(kInternal, "the channel ended unasked") : status);
    if (SteadyNow() - began >= kSteadyRun) failures = 0;
    const Seconds resume_at = SteadyNow() + RestartPause(failures);
    while (order() == Order::kRun && SteadyNow() < resume_at) waker_->Wait(resume_at - SteadyNow());
    const MutexLock lock(mutex_);
    if (CurrentOrder() == Order::kRun) channel_.set_restarts(channel_.restarts() + 1);
  }
  Close();
}

// For a channel that is stopped while it does not run. If its outputs cannot be closed it is
// stopped all the same, with the error, or it could never be deleted.
void ChannelRunner::Close() {
  absl::Status status;
  for (int tries = 0; tries < kClosingTries && order() == Order::kStop; ++tries) {
    std::this_thread::sleep_for(std::chrono::duration<double>(RestartPause(tries)));
    status = RunOnce();
    if (status.ok()) break;
  }
  if (!status.ok()) RecordFailure(status);
}

void ChannelRunner::RecordFailure(const absl::Status& failure) {
  v1::JobError error;
  if (!error.ParseFromString(queue::ToOutcome(failure))) error.set_reason(kInternal.name);
  const MutexLock lock(mutex_);
  Log(error.message() == channel_.error().message() ? LogLevel::kDebug : LogLevel::kWarning,
      "the channel has failed with ", error.reason(), ": ", error.message());
  *channel_.mutable_error() = std::move(error);
  channel_.clear_status();
  if (CurrentOrder() == Order::kRun && Enter(v1::Channel::RESTARTING)) Notify();
}

bool ChannelRunner::Enter(v1::Channel::State state) {
  if (channel_.state() == state) return false;
  channel_.set_state(state);
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  *channel_.mutable_state_time() = google::protobuf::util::TimeUtil::MillisecondsToTimestamp(
      std::chrono::duration_cast<store::Millis>(now).count());
  Log(LogLevel::kInfo, "the channel is ", InWords(state));
  return true;
}

void ChannelRunner::LogSourceErrors(const v1::ChannelStatus& status) {
  // A source may fail in two ways by turns, for days.
  constexpr Seconds kBetweenSourceErrors = 60;
  logged_sources_.resize(status.sources_size());
  for (int i = 0; i < status.sources_size(); ++i) {
    const std::string& error = status.sources(i).error();
    auto& [logged, at] = logged_sources_[i];
    if (error.empty()) logged.clear();
    if (error == logged || (at != 0 && SteadyNow() - at < kBetweenSourceErrors)) continue;
    Log(LogLevel::kWarning, i == 0 ? "the source" : "the backup", " is failing: ", error);
    logged = error;
    at = SteadyNow();
  }
}

bool ChannelRunner::CompareOutputs(const v1::ChannelStatus& status) const {
  const v1::ChannelStatus& before = channel_.status();
  bool changed = false;
  for (int i = 0; i < status.outputs_size(); ++i) {
    const v1::ChannelOutput& output = status.outputs(i);
    if (output.state() ==
        (i < before.outputs_size() ? before.outputs(i).state() : v1::ChannelOutput::WAITING))
      continue;
    changed = true;
    if (output.state() == v1::ChannelOutput::RETRYING) {
      Log(LogLevel::kWarning, "the output ", output.location(), " is failing: ", output.error());
    } else {
      Log(LogLevel::kInfo, "the output ", output.location(),
          output.state() == v1::ChannelOutput::WRITING ? " is being written" : " is waiting");
    }
  }
  return changed;
}

void ChannelRunner::Notify() {
  ++notifications_;
  if (!spec_.ok() || spec_->webhook_url().empty()) return;
  webhooks_.Send(lease_.id, spec_->webhook_url(),
                 absl::StrCat(lease_.id, "-", lease_.attempt, "-", notifications_), channel_);
}

}  // namespace transcoded::channels

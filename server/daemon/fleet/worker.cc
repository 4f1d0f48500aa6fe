#include "server/daemon/fleet/worker.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "server/common/control/failure.h"

namespace transcoded::fleet {
namespace {

constexpr Seconds kExitGrace = 5;
constexpr int kMaxEventsPerPoll = 1024;
constexpr uint64_t kReleaseId = ~uint64_t{0};

Watchdog::Activity ActivityOf(const wire::TaskProgress& task) {
  switch (task.activity()) {
    case wire::TaskProgress::ENCODING_IN_SOFTWARE:
      return Watchdog::Activity::kEncodingInSoftware;
    case wire::TaskProgress::WAITING_FOR_PEER:
      return Watchdog::Activity::kWaitingForPeer;
    default:
      return Watchdog::Activity::kWorking;
  }
}

}  // namespace

Worker::Worker(const FleetOptions& options, Reaper& reaper, wire::Command first, Seconds now)
    : options_(options),
      reaper_(reaper),
      watchdog_(options.hang_timeout, options.software_hang_timeout),
      last_heard_(now) {
  absl::StatusOr<SpawnedWorker> spawned = SpawnWorker(
      options.worker_program, first.has_list_gpus() ? WorkerRole::kGpuLister : WorkerRole::kTasks);
  if (!spawned.ok()) {
    MarkLost(Error(kDeviceLost, spawned.status().message()));
    return;
  }
  pid_ = spawned->pid;
  socket_.emplace(std::move(spawned->socket));
  Send({std::move(first)});
}

Worker::~Worker() {
  socket_.reset();
  if (pid_ != 0) reaper_.Add(pid_, ready() && tasks_ == 0 ? kExitGrace : 0);
}

void Worker::Assign(wire::Command command, control::TaskFiles files, Seconds now) {
  ++tasks_;
  watchdog_.Watch(command.id(), now);
  std::vector<UniqueFd> descriptors = control::AttachFiles(std::move(files), command);
  Send({std::move(command), std::move(descriptors)});
}

void Worker::Cancel(uint64_t id) {
  watchdog_.Cancelled(id);
  Outgoing message;
  message.command.set_id(id);
  message.command.set_cancel(true);
  Send(std::move(message));
}

void Worker::RenewUrl(uint64_t id, const std::string& url) {
  Outgoing message;
  message.command.set_id(id);
  message.command.set_renewed_url(url);
  Send(std::move(message));
}

void Worker::ReleaseIdle() {
  if (!ready() || std::exchange(releasing_, true)) return;
  Outgoing message;
  message.command.set_id(kReleaseId);
  message.command.set_release_idle(true);
  Send(std::move(message));
}

void Worker::SetVerdicts(const wire::Verdicts& gpu, const wire::Verdicts& decode_gpu) {
  Outgoing message;
  *message.command.mutable_verdicts()->mutable_gpu() = gpu;
  *message.command.mutable_verdicts()->mutable_decode_gpu() = decode_gpu;
  Send(std::move(message));
}

void Worker::Send(Outgoing message) {
  outbox_.push_back(std::move(message));
  Flush();
}

void Worker::Flush() {
  while (!loss_ && !outbox_.empty()) {
    std::vector<int> descriptors;
    for (const UniqueFd& fd : outbox_.front().descriptors) descriptors.push_back(fd.get());
    const absl::Status status =
        socket_->Send(outbox_.front().command, descriptors, absl::ZeroDuration());
    // A closed socket is left for Poll to find, after the worker's last words.
    if (absl::IsDeadlineExceeded(status) || absl::IsUnavailable(status)) return;
    if (!status.ok()) MarkLost(Error(kDeviceLost, status.message()));
    outbox_.pop_front();
  }
}

std::vector<wire::Event> Worker::Poll(Seconds now) {
  Flush();
  std::vector<wire::Event> events;
  while (!loss_ && events.size() < kMaxEventsPerPoll) {
    wire::Event event;
    const absl::Status status = socket_->Receive(event, absl::ZeroDuration()).status();
    if (absl::IsDeadlineExceeded(status)) break;
    if (!status.ok()) {
      MarkLost(
          Error(kDeviceLost, absl::IsUnavailable(status) ? "the worker died" : status.message()));
      loss_->died = absl::IsUnavailable(status);
      break;
    }
    Note(event, now);
    if (!loss_) events.push_back(std::move(event));
  }
  if (!loss_) CheckDeadlines(now);
  return events;
}

void Worker::Note(const wire::Event& event, Seconds now) {
  last_heard_ = now;
  if (event.has_ready() || event.has_gpus()) ready_ = true;
  if (event.has_failed()) MarkLost(control::FromFailure(event.failed()));
  if (event.has_heartbeat() && event.id() == kReleaseId) releasing_ = false;
  for (const wire::TaskProgress& task : event.heartbeat().tasks()) {
    watchdog_.Report(task.id(), task.steps(), ActivityOf(task), now);
  }
  if (event.has_done()) {
    --tasks_;
    watchdog_.Forget(event.id());
    if (event.done().failure().reason() == kDeviceLost.name) {
      MarkLost(control::FromFailure(event.done().failure()));
    }
  }
}

void Worker::CheckDeadlines(Seconds now) {
  const auto after = [](absl::string_view what, Seconds time, absl::string_view flag) {
    return Error(kDeviceLost, absl::StrCat("the worker ", what, " ", time, " s (", flag, ")"));
  };
  if (!ready_) {
    if (now - last_heard_ > options_.start_timeout) {
      MarkLost(after("did not start within", options_.start_timeout, "--start-timeout"));
    }
  } else if (now - last_heard_ > options_.hang_timeout) {
    MarkLost(after("hung: it was silent for", options_.hang_timeout, "--hang-timeout"));
  } else if (std::vector<uint64_t> stalled = watchdog_.Stalled(now); !stalled.empty()) {
    loss_ = {after("hung: a task made no progress for", options_.hang_timeout, "--hang-timeout"),
             std::move(stalled)};
  }
}

pollfd Worker::interest() const {
  return {socket_ ? socket_->fd() : -1,
          static_cast<int16_t>(outbox_.empty() ? POLLIN : POLLIN | POLLOUT)};
}

void Worker::MarkLost(const absl::Status& why) {
  if (!loss_) loss_ = Loss{why};
}

void Worker::AttributeLossToMemory() {
  loss_->status = Error(kDeviceLost, "the worker was killed because the host ran out of memory");
  loss_->for_memory = true;
}

wire::Command StartCommand(const FleetOptions& options, const std::string& gpu_uuid) {
  wire::Command command;
  wire::Start& start = *command.mutable_start();
  start.set_gpu_uuid(gpu_uuid);
  start.set_idle_release_ms(static_cast<int>(options.idle_release * 1000));
  start.mutable_limits()->set_max_picture_side(options.max_picture_side);
  start.mutable_limits()->set_max_tracks(options.max_tracks);
  start.mutable_limits()->set_max_renditions(options.max_renditions);
  return command;
}

}  // namespace transcoded::fleet

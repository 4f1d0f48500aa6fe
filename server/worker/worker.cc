#include "server/worker/worker.h"

#include <unistd.h>

#include "base/status_macros.h"
#include "base/thread.h"
#include "codec/live/video_task.h"
#include "codec/pipeline/transcode.h"
#include "server/common/codec_proto/from_proto.h"
#include "server/common/codec_proto/to_proto.h"
#include "server/common/control/failure.h"
#include "server/common/system/cpu_priority.h"
#include "server/worker/input_source.h"

namespace transcoded {
namespace {

namespace wire = transcode::worker;

constexpr std::chrono::milliseconds kHeartbeatPeriod(250);
constexpr std::chrono::milliseconds kGpuCheckPeriod(500);
// After this, a thread that is stuck in the driver no longer keeps the process alive.
constexpr unsigned kExitSeconds = 20;

}  // namespace

CommandLoop::CommandLoop(const ControlSocket& socket, Devices& devices, const wire::Start& start)
    : socket_(socket),
      devices_(devices),
      limits_(LimitsOf(start.limits())),
      idle_release_(start.idle_release_ms()) {}

absl::Status CommandLoop::Run() {
  RETURN_IF_ERROR(SendReady());
  ASSIGN_OR_RETURN(const std::jthread caretaker, StartThread([this] { LookAfterGpu(); }));
  const absl::Status status = ServeCommands();
  Stop();
  // The socket closing is how the daemon says goodbye.
  return Is(status, kDeviceLost) || !absl::IsUnavailable(status) ? status : absl::OkStatus();
}

absl::Status CommandLoop::ServeCommands() {
  using Clock = std::chrono::steady_clock;
  for (Clock::time_point next_beat = Clock::now();;) {
    if (Clock::now() >= next_beat) {
      RETURN_IF_ERROR(SendHeartbeat(0));
      next_beat = Clock::now() + kHeartbeatPeriod;
    }
    wire::Command command;
    absl::StatusOr<std::vector<UniqueFd>> descriptors = socket_.Receive(
        command, std::max(absl::FromChrono(next_beat - Clock::now()), absl::ZeroDuration()));
    if (!descriptors.ok() && !absl::IsDeadlineExceeded(descriptors.status())) {
      return descriptors.status();
    }
    const std::scoped_lock lock(mutex_);
    work_.remove_if([](const Work& work) { return work.reported.load(); });
    if (descriptors.ok()) Handle(std::move(command), *std::move(descriptors));
    // Tasks in flight report the loss themselves, with the call that met it.
    if (devices_.lost() && work_.empty()) return Error(kDeviceLost, "the GPU has failed");
  }
}

void CommandLoop::Handle(wire::Command command, std::vector<UniqueFd> descriptors) {
  if (command.has_cancel()) {
    for (Work& work : work_) {
      if (work.id == command.id()) work.tracker.Cancel();
    }
  } else if (command.has_renewed_url()) {
    for (Work& work : work_) {
      if (work.id == command.id()) work.renewed_url = command.renewed_url();
    }
    changed_.notify_all();
  } else if (command.has_verdicts()) {
    devices_.SetVerdicts(command.verdicts());
    // A closed socket shows at the next heartbeat.
    SendReady().IgnoreError();
  } else if (command.has_release_idle()) {
    release_requests_.push_back(command.id());
    changed_.notify_all();
  } else {
    Begin(std::move(command), std::move(descriptors));
  }
}

void CommandLoop::Begin(wire::Command command, std::vector<UniqueFd> descriptors) {
  Work& work = work_.emplace_back();
  work.id = command.id();
  absl::StatusOr<std::jthread> thread = StartThread(
      [this, &work, order = std::move(command), files = std::move(descriptors)]() mutable {
        Perform(work, order, FilesOf(order, std::move(files)));
      });
  if (thread.ok()) {
    work.thread = *std::move(thread);
    return;
  }
  wire::Event event;
  event.set_id(work.id);
  *event.mutable_done()->mutable_failure() = ToFailure(thread.status());
  work_.pop_back();
  socket_.Send(event).IgnoreError();
}

void CommandLoop::Perform(Work& work, const wire::Command& command, TaskFiles descriptors) {
  wire::Event event;
  event.set_id(work.id);
  wire::Done& done = *event.mutable_done();
  absl::Status status = Error(kInternal, "the worker was sent a malformed command");
  const bool live = descriptors.contains(kChannelSocket);
  if (!live) MarkThreadAsBatch();
  if (live && descriptors.size() == 1) {
    status = RunLiveTask(command.run_task(), descriptors[kChannelSocket].get(), work.tracker, done);
  } else if (command.has_inspect() && descriptors.size() == 1) {
    status = Inspect(command.inspect(), descriptors[kInputFile].get(), work, done);
  } else if (command.has_run_task() &&
             descriptors.size() == (command.run_task().has_join() ? 3 : 2)) {
    status = RunTask(command.run_task(), descriptors, work, done);
  }
  // Whatever else went wrong once the GPU had failed says nothing about the input.
  if (!status.ok() && devices_.lost()) status = Error(kDeviceLost, status.message());
  if (!status.ok()) *done.mutable_failure() = ToFailure(status);
  // The daemon takes `done` to mean that the pipes are closed.
  descriptors.clear();
  work.finished = true;
  if (const absl::Status sent = socket_.Send(event); absl::IsInvalidArgument(sent)) {
    *done.mutable_failure() = ToFailure(Error(kInternal, sent.message()));
    socket_.Send(event).IgnoreError();
  }
  work.reported = true;
}

absl::Status CommandLoop::Inspect(const wire::Inspect& request, int input, Work& work,
                                  wire::Done& done) {
  ASSIGN_OR_RETURN(const std::unique_ptr<ByteSource> source, OpenInput(input, work));
  wire::Inspection& inspection = *done.mutable_inspection();
  if (request.outputs().empty()) {
    ASSIGN_OR_RETURN(const SourceInfo info, transcoded::Inspect(*source, limits_));
    *inspection.mutable_media() = MediaInfoOf(info);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const Request wanted,
                   RequestOf(request.outputs(0).spec(), request.outputs(0).name()));
  ASSIGN_OR_RETURN(const Planned planned, InspectAndPlan(*source, wanted, limits_));
  *inspection.mutable_media() = MediaInfoOf(planned.source);
  *inspection.add_plans() = SummaryOf(planned, source->size());
  return absl::OkStatus();
}

absl::Status CommandLoop::RunTask(const wire::RunTask& task, TaskFiles& descriptors, Work& work,
                                  wire::Done& done) {
  ProgressTracker& tracker = work.tracker;
  ASSIGN_OR_RETURN(const Request request,
                   RequestOf(task.outputs(0).spec(), task.outputs(0).name()));
  ASSIGN_OR_RETURN(const std::unique_ptr<ByteSource> source,
                   OpenInput(descriptors[kInputFile].get(), work));
  ASSIGN_OR_RETURN(const std::unique_ptr<Destination> destination,
                   DestinationOfDescriptor(descriptors[OutputFolderName(0)].get(), tracker));
  const std::unique_ptr<Folder> parts =
      FolderOfDescriptor(descriptors[kPartsFolder].get(), tracker);
  ASSIGN_OR_RETURN(const Report report,
                   Transcode(*source, *destination, request, limits_, devices_.Place(task), tracker,
                             ShareOf(task, parts.get())));
  *done.mutable_result()->add_results() = ResultOf(report);
  return absl::OkStatus();
}

absl::Status CommandLoop::RunLiveTask(const wire::RunTask& task, int channel,
                                      ProgressTracker& tracker, wire::Done& done) const {
  ASSIGN_OR_RETURN(const Request request,
                   RequestOf(task.outputs(0).spec(), task.outputs(0).name()));
  done.mutable_result();
  return RunLiveVideoTask(channel, request, limits_, devices_.Place(task), tracker);
}

absl::StatusOr<std::unique_ptr<ByteSource>> CommandLoop::OpenInput(int input, Work& work) {
  return SourceOfInput(input, work.tracker, [this, &work] { return AskForUrl(work); });
}

absl::StatusOr<std::string> CommandLoop::AskForUrl(Work& work) {
  constexpr std::chrono::minutes kPatience(2);
  constexpr std::chrono::milliseconds kCancelCheckPeriod(50);
  wire::Event event;
  event.set_id(work.id);
  event.set_wants_url(true);
  RETURN_IF_ERROR(socket_.Send(event));
  std::unique_lock lock(mutex_);
  for (const auto end = std::chrono::steady_clock::now() + kPatience; !work.renewed_url;) {
    RETURN_IF_ERROR(work.tracker.Step());
    if (std::chrono::steady_clock::now() > end)
      return Error(kRemoteUnavailable, "the daemon did not sign the URL anew");
    changed_.wait_for(lock, kCancelCheckPeriod);
  }
  return *std::exchange(work.renewed_url, std::nullopt);
}

absl::Status CommandLoop::SendReady() const {
  wire::Event event;
  *event.mutable_ready() = devices_.Describe();
  return socket_.Send(event);
}

absl::Status CommandLoop::SendHeartbeat(uint64_t id) {
  wire::Event event;
  event.set_id(id);
  wire::Heartbeat& heartbeat = *event.mutable_heartbeat();
  devices_.Report(heartbeat);
  {
    const std::scoped_lock lock(mutex_);
    for (const Work& work : work_) {
      if (!work.finished) *heartbeat.add_tasks() = ProgressOf(work.id, work.tracker);
    }
  }
  return socket_.Send(event);
}

void CommandLoop::LookAfterGpu() {
  for (;;) {
    std::vector<uint64_t> requests;
    {
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, kGpuCheckPeriod,
                        [this] { return stopping_ || !release_requests_.empty(); });
      if (stopping_) return;
      requests.swap(release_requests_);
    }
    ReleaseIdleInputs();
    devices_.ReleaseIdle(requests.empty() ? idle_release_ : std::chrono::milliseconds(0));
    // A failure that matters shows as a lost device, and a closed socket is Run's to notice.
    if (devices_.Refresh(requests.empty()).value_or(false)) SendReady().IgnoreError();
    for (const uint64_t id : requests) SendHeartbeat(id).IgnoreError();
  }
}

void CommandLoop::Stop() {
  alarm(kExitSeconds);
  std::list<Work> remaining;
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
  for (Work& work : work_) work.tracker.Cancel();
  // Joined after the lock is released.
  remaining.swap(work_);
}

}  // namespace transcoded

#include "server/worker/worker.h"

#include <unistd.h>

#include "base/status_macros.h"
#include "base/thread.h"
#include "codec/live/video_task.h"
#include "codec/pipeline/input_cache.h"
#include "codec/pipeline/transcode.h"
#include "server/common/codec_proto/from_proto.h"
#include "server/common/codec_proto/to_proto.h"
#include "server/common/control/failure.h"
#include "server/common/system/cpu_priority.h"
#include "server/worker/input_source.h"

namespace transcoded::worker {
namespace {

namespace wire = transcode::worker;

constexpr std::chrono::milliseconds kHeartbeatPeriod(250);
constexpr std::chrono::milliseconds kGpuCheckPeriod(500);
// After this, a thread that is stuck in the driver no longer keeps the process alive.
constexpr unsigned kExitSeconds = 20;

absl::Status MalformedCommand() {
  return Error(kInternal, "the worker was sent a malformed command");
}

}  // namespace

CommandLoop::CommandLoop(const control::ControlSocket& socket, Devices& devices,
                         const wire::Start& start)
    : socket_(socket),
      devices_(devices),
      limits_(codec_proto::LimitsOf(start.limits())),
      idle_release_(start.idle_release_ms()) {}

absl::Status CommandLoop::Run() {
  RETURN_IF_ERROR(SendReady());
  ASSIGN_OR_RETURN(const std::jthread gpu_watcher, StartThread([this] { WatchGpu(); }));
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
    const MutexLock lock(mutex_);
    work_.remove_if([this](const Work& work) REQUIRES(mutex_) {
      const bool ended = work.reported;
      if (ended) renewed_urls_.erase(work.id);
      return ended;
    });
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
      if (work.id == command.id()) renewed_urls_[work.id] = command.renewed_url();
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
      [this, &work, command = std::move(command), descriptors = std::move(descriptors)]() mutable {
        Perform(work, command, control::FilesOf(command, std::move(descriptors)));
      });
  if (thread.ok()) {
    work.thread = *std::move(thread);
    return;
  }
  wire::Event event;
  event.set_id(work.id);
  *event.mutable_done()->mutable_failure() = control::ToFailure(thread.status());
  work_.pop_back();
  socket_.Send(event).IgnoreError();
}

void CommandLoop::Perform(Work& work, const wire::Command& command, control::TaskFiles files) {
  wire::Event event;
  event.set_id(work.id);
  wire::Done& done = *event.mutable_done();
  absl::Status status = Serve(command, files, work, done);
  // Whatever else went wrong once the GPU had failed says nothing about the input.
  if (!status.ok() && devices_.lost()) status = Error(kDeviceLost, status.message());
  if (!status.ok()) *done.mutable_failure() = control::ToFailure(status);
  // The daemon takes `done` to mean that the pipes are closed.
  files.clear();
  work.finished = true;
  if (const absl::Status sent = socket_.Send(event); absl::IsInvalidArgument(sent)) {
    *done.mutable_failure() = control::ToFailure(Error(kInternal, sent.message()));
    socket_.Send(event).IgnoreError();
  }
  work.reported = true;
}

absl::Status CommandLoop::Serve(const wire::Command& command, control::TaskFiles& files, Work& work,
                                wire::Done& done) {
  const wire::RunTask& task = command.run_task();
  ASSIGN_OR_RETURN(const FurtherSources further, SourcesOfFurtherInputs(files, work.tracker));
  if (files.contains(control::kChannelSocket)) {
    ASSIGN_OR_RETURN(const pipeline::JobDescription job,
                     codec_proto::JobOf(task.outputs(), limits_));
    ASSIGN_OR_RETURN(const graphics::Images images,
                     pipeline::ReadImages(job.requests, further.by_name));
    done.mutable_result();
    return live::RunLiveVideoTask(files[control::kChannelSocket].get(), job.requests, images,
                                  limits_, devices_.Place(task), work.tracker);
  }
  if (!files.contains(control::kInputFile)) return MalformedCommand();
  // A viewer is waiting for these.
  if (!task.has_excerpt() && !task.has_listings()) system::MarkThreadAsBatch();
  ASSIGN_OR_RETURN(const std::unique_ptr<media::ByteSource> input,
                   SourceOfInput(files[control::kInputFile].get(), work.tracker,
                                 [this, &work] { return AskForUrl(work); }));
  if (command.has_run_task())
    return RunTask(task, *input, further.by_name, files, work.tracker, done);

  const codec_proto::OutputRequests& outputs =
      command.has_analyse() ? command.analyse().outputs() : command.inspect().outputs();
  pipeline::Inspection found;
  if (outputs.empty()) {
    ASSIGN_OR_RETURN(found.source, pipeline::ProbeInput(*input, limits_));
  } else {
    ASSIGN_OR_RETURN(pipeline::JobDescription job, codec_proto::JobOf(outputs, limits_));
    job.further_inputs = further.by_name;
    ASSIGN_OR_RETURN(found, command.has_analyse() ? pipeline::Analyse(*input, job, work.tracker)
                                                  : pipeline::Inspect(*input, job, work.tracker));
  }
  *done.mutable_inspection() = codec_proto::InspectionOf(found, input->size());
  return absl::OkStatus();
}

absl::Status CommandLoop::RunTask(const wire::RunTask& task, media::ByteSource& input,
                                  const pipeline::NamedBytes& further_inputs,
                                  control::TaskFiles& files, media::ProgressTracker& tracker,
                                  wire::Done& done) const {
  ASSIGN_OR_RETURN(pipeline::JobDescription job,
                   codec_proto::JobOf(task.outputs(), limits_, task.analysis()));
  job.further_inputs = further_inputs;
  std::vector<std::unique_ptr<media::Destination>> owners;
  std::vector<media::Destination*> destinations;
  for (int output = 0; output < task.outputs_size(); ++output) {
    const auto folder = files.find(control::OutputFolderName(output));
    if (folder == files.end()) return MalformedCommand();
    ASSIGN_OR_RETURN(owners.emplace_back(),
                     media::DestinationOfDescriptor(folder->second.get(), tracker));
    destinations.push_back(owners.back().get());
  }
  const bool of_one_output =
      task.has_join() || task.has_audio_part() || task.has_listings() || task.has_excerpt();
  if (task.has_join() != files.contains(control::kPartsFolder) ||
      (of_one_output && owners.size() != 1)) {
    return MalformedCommand();
  }
  wire::TaskResult& result = *done.mutable_result();
  if (task.has_listings()) {
    ASSIGN_OR_RETURN(const on_demand::Outline outline,
                     on_demand::WriteListings(input, *owners.front(), job, tracker));
    *result.add_results() = codec_proto::ResultOf(outline.report);
    *result.mutable_outline() = codec_proto::OutlineOf(outline);
    return absl::OkStatus();
  }
  if (task.has_excerpt()) {
    ASSIGN_OR_RETURN(const pipeline::Report report,
                     on_demand::MakeExcerpt(input, *owners.front(), job, devices_.Place(task),
                                            tracker, codec_proto::ExcerptOf(task.excerpt())));
    *result.add_results() = codec_proto::ResultOf(report);
    return absl::OkStatus();
  }
  const std::unique_ptr<media::Folder> parts =
      media::FolderOfDescriptor(files[control::kPartsFolder].get(), tracker);
  ASSIGN_OR_RETURN(const std::vector<pipeline::Report> reports,
                   pipeline::ExecuteTask(input, destinations, job, devices_.Place(task), tracker,
                                         codec_proto::ScopeOf(task, parts.get())));
  for (const pipeline::Report& report : reports)
    *result.add_results() = codec_proto::ResultOf(report);
  return absl::OkStatus();
}

absl::StatusOr<std::string> CommandLoop::AskForUrl(Work& work) {
  constexpr std::chrono::minutes kPatience(2);
  constexpr std::chrono::milliseconds kCancelCheckPeriod(50);
  wire::Event event;
  event.set_id(work.id);
  event.set_wants_url(true);
  RETURN_IF_ERROR(socket_.Send(event));
  MutexLock lock(mutex_);
  for (const auto end = std::chrono::steady_clock::now() + kPatience;
       !renewed_urls_.contains(work.id);) {
    RETURN_IF_ERROR(work.tracker.Step());
    if (std::chrono::steady_clock::now() > end)
      return Error(kRemoteUnavailable, "the daemon did not sign the URL anew");
    changed_.wait_for(lock, kCancelCheckPeriod);
  }
  return std::move(renewed_urls_.extract(work.id).mapped());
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
    const MutexLock lock(mutex_);
    for (const Work& work : work_) {
      if (!work.finished) *heartbeat.add_tasks() = codec_proto::ProgressOf(work.id, work.tracker);
    }
  }
  return socket_.Send(event);
}

void CommandLoop::WatchGpu() {
  for (;;) {
    std::vector<uint64_t> requests;
    {
      MutexLock lock(mutex_);
      changed_.wait_for(lock, kGpuCheckPeriod, [this]() REQUIRES(mutex_) {
        return stopping_ || !release_requests_.empty();
      });
      if (stopping_) return;
      requests.swap(release_requests_);
    }
    pipeline::InputCache::Get().ReleaseStale();
    devices_.ReleaseIdle(requests.empty() ? idle_release_ : std::chrono::milliseconds(0));
    // A failure that matters shows as a lost device, and a closed socket is Run's to notice.
    if (devices_.Refresh(requests.empty()).value_or(false)) SendReady().IgnoreError();
    for (const uint64_t id : requests) SendHeartbeat(id).IgnoreError();
  }
}

void CommandLoop::Stop() {
  alarm(kExitSeconds);
  std::list<Work> remaining;
  const MutexLock lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
  for (Work& work : work_) work.tracker.Cancel();
  // Joined after the lock is released.
  remaining.swap(work_);
}

}  // namespace transcoded::worker

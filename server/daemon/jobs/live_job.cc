#include "server/daemon/jobs/live_job.h"

#include <fcntl.h>
#include <google/protobuf/util/time_util.h>

#include <array>
#include <cerrno>
#include <utility>

#include "base/output_lock.h"
#include "base/status_macros.h"
#include "server/common/control/failure.h"
#include "server/common/system/log.h"
#include "server/daemon/jobs/channel_command.h"
#include "server/daemon/jobs/dry_run.h"
#include "server/daemon/jobs/live_tasks.h"
#include "server/daemon/jobs/live_url.h"
#include "server/daemon/jobs/progress.h"
#include "server/daemon/jobs/publisher.h"
#include "server/daemon/jobs/results.h"
#include "server/daemon/storage/files.h"
#include "server/daemon/storage/output_checks.h"

namespace transcoded::jobs {
namespace {

constexpr int64_t kUsualReconnectSeconds = 30;
constexpr int64_t kLongestReconnectSeconds = 365 * 24 * 3600;
// For a channel to close its playlists, and for its tasks to let go of their devices.
constexpr Seconds kClosingTime = 3;
// The longest that a channel itself waits for the host that it pushes to.
constexpr Seconds kPushWait = 12;

// The pipe through which the client's bytes reach the channel.
class UploadPipe {
 public:
  // Returns the channel's end.
  absl::StatusOr<UniqueFd> Open() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) {
      return SystemError(kInternal, "cannot open a pipe");
    }
    pipe_.Reset(ends[1]);
    return UniqueFd(ends[0]);
  }

  // Moves what it can without waiting. It takes from the client only what the pipe has room for.
  absl::Status Pump(Call& call) {
    RETURN_IF_ERROR(Flush());
    if (!pipe_.valid() || written_ < bytes_.size()) return absl::OkStatus();
    std::optional<v1::TranscodeRequest> request = call.TryRead();
    if (request ? request->finish() : call.InputEnded()) {
      // A cancelled call's input ends too, and must not pass for a whole one.
      RETURN_IF_ERROR(call.Interruption());
      pipe_.Reset();
    } else if (request) {
      ASSIGN_OR_RETURN(bytes_, TakeInput(*std::move(request)));
      written_ = 0;
      // There may be more, but a fast client must not keep the job from its other duties.
      call.waker()->Wake();
    }
    return Flush();
  }

  pollfd interest() const { return {written_ < bytes_.size() ? pipe_.get() : -1, POLLOUT}; }

 private:
  absl::Status Flush() {
    if (!pipe_.valid() || written_ == bytes_.size()) return absl::OkStatus();
    const ssize_t size = write(pipe_.get(), bytes_.data() + written_, bytes_.size() - written_);
    if (size >= 0) {
      written_ += size;
    } else if (errno == EPIPE) {
      pipe_.Reset();  // The channel has all that it wants, or has died; its outcome says which.
    } else if (errno != EAGAIN) {
      return SystemError(kInternal, "cannot feed a pipe");
    }
    return absl::OkStatus();
  }

  std::string bytes_;
  size_t written_ = 0;
  UniqueFd pipe_;
};

absl::StatusOr<int64_t> ReconnectMicros(const v1::TranscodeStart& start) {
  if (!start.has_reconnect_timeout()) return kUsualReconnectSeconds * 1'000'000;
  const google::protobuf::Duration& timeout = start.reconnect_timeout();
  if (timeout.seconds() < 0 || timeout.nanos() < 0 ||
      timeout.seconds() > kLongestReconnectSeconds) {
    return Error(kInvalidSpec, "the reconnect timeout must be between zero and a year");
  }
  return timeout.seconds() * 1'000'000 + timeout.nanos() / 1000;
}

int ConnectionsOf(const v1::ChannelStatus& status) {
  return status.sources().empty() ? 0 : status.sources(0).connections();
}

class LiveJob {
 public:
  explicit LiveJob(Job& job)
      : job_(job), start_(job.start()), output_(job.outputs().front()), call_(job.call()) {}

  absl::StatusOr<v1::TranscodeResult> Run() {
    RETURN_IF_ERROR(Open());
    LiveTasks tasks(job_, further_inputs_, *channel_, absl::StrCat(channel_->pid()));
    absl::StatusOr<v1::TranscodeResult> result = Supervise(tasks);
    if (!done_ && folder_ && summarised_ && !start_.validate_only()) ClosePlaylists();
    return result;
  }

 private:
  bool uploads() const { return start_.input_path().empty() && start_.input_url().empty(); }

  absl::Status Open() {
    RETURN_IF_ERROR(further_inputs_.Open(job_.services(), start_, call_));
    ASSIGN_OR_RETURN(ChannelCommand command,
                     ChannelCommand::Create(job_.services(), job_.outputs()));
    RETURN_IF_ERROR(OpenInput(command));
    if (output_.destination == JobOutput::kFolder) {
      RETURN_IF_ERROR(OpenFolder());
      AddFolder(command);
    }
    ASSIGN_OR_RETURN(channel_, command.Start());
    for (const wire::LiveEndpoint& source : command.open().sources()) {
      Log(LogLevel::kInfo, "channel ", channel_->pid(),
          source.listens() ? " listens on " : " pulls from ", source.origin());
    }
    if (uploads()) input_.Reset();
    return absl::OkStatus();
  }

  absl::Status OpenInput(ChannelCommand& command) {
    if (start_.input_url().empty()) {
      ASSIGN_OR_RETURN(input_, uploads() ? upload_.Open()
                                         : job_.services().roots.OpenInput(start_.input_path()));
      command.open().set_input(command.AddDescriptor(input_.get()));
      return absl::OkStatus();
    }
    if (!start_.input_path().empty()) {
      return Error(kInvalidSpec, "name the input by a path or by a URL, not both");
    }
    ASSIGN_OR_RETURN(const int64_t timeout, ReconnectMicros(start_));
    command.open().set_reconnect_timeout_us(timeout);
    if (start_.validate_only() && IsListenerUrl(start_.input_url()))
      return Error(kInvalidSpec, "a dry run cannot plan for a listener, which has no stream yet");
    return command.AddSource(start_.input_url(), OtherApplications::kTakenUntilPortIsShared);
  }

  void AddFolder(ChannelCommand& command) const {
    command.open().mutable_outputs(0)->set_folder(
        command.AddDescriptor(folder_->folder()->fd.get()));
  }

  absl::Status OpenFolder() {
    ASSIGN_OR_RETURN(folder_, OpenPublisher({job_.services(), call_, start_}, output_));
    RETURN_IF_ERROR(folder_->CheckWritable());
    RETURN_IF_ERROR(folder_->Check(SummaryOfFiles({output_.name}), input_.get()));
    RETURN_IF_ERROR(storage::CheckNoSegmentIsInput(*folder_->folder(), output_.name, input_.get()));
    if (start_.validate_only()) return absl::OkStatus();
    ASSIGN_OR_RETURN(output_lock_,
                     OutputLock::ForStream(folder_->folder()->fd.get(), output_.name));
    return absl::OkStatus();
  }

  absl::StatusOr<v1::TranscodeResult> Supervise(LiveTasks& tasks) {
    while (true) {
      RETURN_IF_ERROR(uploads() ? upload_.Pump(call_) : WatchForFinish());
      ASSIGN_OR_RETURN(const bool caught_up, ReceiveEvents());
      if (summarised_ && start_.validate_only()) return DryRun(job_);
      if (done_) return ResultOf(tasks, *done_);
      if (summarised_)
        RETURN_IF_ERROR(tasks.Advance(/*on_air=*/statistics_.frames() > 0 || any_output_));
      if (caught_up)
        RETURN_IF_ERROR(
            channel_->CheckAlive(output_.destination == JobOutput::kUrl ? kPushWait : 0));
      if (caught_up && summarised_) {
        progress_.Report(
            tasks.placed(), statistics_.frames(),
            static_cast<double>(
                google::protobuf::util::TimeUtil::DurationToMicroseconds(statistics_.position())) /
                1e6,
            statistics_.dropped_frames());
      }
      RETURN_IF_ERROR(call_.Wait({upload_.interest(), {caught_up ? channel_->fd() : -1, POLLIN}}));
    }
  }

  absl::Status WatchForFinish() {
    const std::optional<v1::TranscodeRequest> request = call_.TryReadUnasked();
    if (!request) return absl::OkStatus();
    if (!request->finish()) {
      return Error(kInvalidSpec, "with an input path or URL, only `finish` may follow `start`");
    }
    if (std::exchange(finishing_, true)) return absl::OkStatus();
    wire::ChannelCommand command;
    command.set_finish(true);
    return channel_->Send(command);
  }

  // Returns false when the client is behind, in which case the socket holds the channel back.
  absl::StatusOr<bool> ReceiveEvents() {
    const bool returns_output = output_.destination == JobOutput::kClient;
    while (!done_) {
      if (returns_output && !call_.ReadyToWrite()) return false;
      ASSIGN_OR_RETURN(std::optional<wire::ChannelEvent> event, channel_->Receive());
      if (!event) break;
      RETURN_IF_ERROR(Handle(*event));
    }
    return true;
  }

  absl::Status Handle(wire::ChannelEvent& event) {
    if (event.has_output()) {
      any_output_ = true;
      v1::TranscodeResponse response;
      response.mutable_output()->Swap(event.mutable_output());
      return call_.Write(std::move(response));
    }
    if (event.has_plans()) {
      job_.StartClock();
      RETURN_IF_ERROR(job_.AcceptPlans(event.plans().plans()));
      if (folder_) RETURN_IF_ERROR(folder_->Check(job_.plan(0), input_.get()));
      summarised_ = true;
    }
    if (event.has_statistics()) LogChanges(std::exchange(statistics_, event.statistics().status()));
    if (event.has_done()) done_ = event.done();
    return absl::OkStatus();
  }

  void LogChanges(const v1::ChannelStatus& before) {
    constexpr Seconds kWarningInterval = 60;
    if (ConnectionsOf(statistics_) > ConnectionsOf(before) && !start_.input_url().empty()) {
      Log(LogLevel::kInfo, "channel ", channel_->pid(), " has its source (connection ",
          ConnectionsOf(statistics_), ")");
    }
    if (statistics_.dropped_frames() > before.dropped_frames() && SteadyNow() >= next_warning_) {
      next_warning_ = SteadyNow() + kWarningInterval;
      Log(LogLevel::kWarning, "channel ", channel_->pid(), " cannot keep up, and has dropped ",
          statistics_.dropped_frames(), " frames");
    }
  }

  absl::StatusOr<v1::TranscodeResult> ResultOf(const LiveTasks& tasks, const wire::Done& done) {
    if (done.has_failure()) return control::FromFailure(done.failure());
    if (done.result().results_size() != 1) return Error(kInternal, "a channel sent no result");
    // The client's next stream may need their room.
    for (const Seconds end = SteadyNow() + kClosingTime; tasks.Busy() && SteadyNow() < end;) {
      RETURN_IF_ERROR(call_.Wait());
    }
    v1::TranscodeResult result = done.result().results(0);
    tasks.Describe(result);
    result.set_parts(1);
    SetDuration(result.mutable_elapsed(), job_.Elapsed());
    return result;
  }

  // The job has failed or is cancelled, but players should still learn that the stream is over.
  void ClosePlaylists() {
    wire::ChannelCommand command;
    command.set_close(true);
    if (channel_->SendAndAwaitDone(command, kClosingTime)) return;
    channel_.reset();
    absl::StatusOr<ChannelCommand> closer = ChannelCommand::Create(job_.services(), job_.outputs());
    if (closer.ok()) AddFolder(*closer);
    if (const absl::Status closed = closer.ok() ? closer->RunOnce() : closer.status(); !closed.ok())
      Log(LogLevel::kWarning, "cannot close ", output_.name, ": ", closed.message());
  }

  Job& job_;
  const v1::TranscodeStart& start_;
  const JobOutput& output_;
  Call& call_;
  ProgressReporter progress_{job_};
  FurtherInputs further_inputs_;
  UploadPipe upload_;
  UniqueFd input_;
  std::unique_ptr<Publisher> folder_;  // Only checks, since the channel writes the files itself.
  // It outlasts the channel, which does the writing.
  OutputLock output_lock_;
  std::unique_ptr<ChannelProcess> channel_;
  v1::ChannelStatus statistics_;
  std::optional<wire::Done> done_;
  bool summarised_ = false;
  bool any_output_ = false;
  bool finishing_ = false;
  Seconds next_warning_ = 0;
};

}  // namespace

absl::StatusOr<v1::TranscodeResult> RunLiveJob(Job& job) { return LiveJob(job).Run(); }

}  // namespace transcoded::jobs

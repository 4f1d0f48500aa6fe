#include "server/channel/channel_main.h"

#include <sys/prctl.h>
#include <sys/time.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <cstdlib>
#include <iostream>

#include "base/status_macros.h"
#include "base/system_error.h"
#include "codec/pipeline/transcode.h"
#include "server/channel/channel_events.h"
#include "server/common/codec_proto/to_proto.h"
#include "server/common/control/failure.h"
#include "server/common/system/waker.h"

namespace transcoded::channel {
namespace {

constexpr double kStatisticsSeconds = 0.2;

// Another node may run the channel from then on, and no thread can be trusted to notice.
absl::Status DieAt(double lease_end) {
  itimerval timer{};
  if (std::isfinite(lease_end))
    timer.it_value = absl::ToTimeval(absl::Seconds(std::max(lease_end - SteadyNow(), 0.001)));
  return setitimer(ITIMER_REAL, &timer, nullptr) == 0
             ? absl::OkStatus()
             : SystemError(kInternal, "cannot set a timer");
}

// Runs a channel as the daemon tells it to, and keeps the daemon informed.
class ChannelLoop {
 public:
  ChannelLoop(const control::ControlSocket& socket, const system::Waker& waker,
              const ChannelEnds& ends)
      : socket_(socket),
        waker_(waker),
        ends_(ends),
        channel_(ends.options(), [&waker] { waker.Wake(); }) {}

  absl::StatusOr<transcode::v1::TranscodeResult> RunForClient() {
    const absl::Status ran = RunToEnd();
    // After a failure too, so that players stop waiting for a playlist to grow.
    const absl::StatusOr<pipeline::Report> report = channel_.Close();
    RETURN_IF_ERROR(ran);
    RETURN_IF_ERROR(report.status());
    transcode::v1::TranscodeResult result = codec_proto::ResultOf(*report);
    result.set_dropped_frames(channel_.statistics().dropped_frames);
    return result;
  }

  absl::Status RunStored() {
    absl::Status ran = RunToEnd();
    for (const std::unique_ptr<StoredOutput>& output : ends_.stored_outputs())
      output->BeginToConclude();
    // Each output deals with its own failures, and one that has not begun needs no end.
    (for_good_ ? channel_.Close().status() : channel_.Suspend()).IgnoreError();
    return ran;
  }

  bool for_good() const { return for_good_; }

 private:
  absl::Status RunToEnd() {
    while (!closing_) {
      ASSIGN_OR_RETURN(const bool ended, channel_.Step());
      if (ended) break;
      RETURN_IF_ERROR(Inform());
      std::vector<pollfd> interests = channel_.Interests();
      interests.push_back({socket_.fd(), POLLIN});
      waker_.Wait(kStatisticsSeconds, std::move(interests));
      transcode::worker::ChannelCommand command;
      auto descriptors = socket_.Receive(command, absl::ZeroDuration());
      if (absl::IsDeadlineExceeded(descriptors.status())) continue;
      RETURN_IF_ERROR(descriptors.status());
      RETURN_IF_ERROR(Obey(command, *std::move(descriptors)));
    }
    return absl::OkStatus();
  }

  absl::Status Obey(const transcode::worker::ChannelCommand& command,
                    std::vector<UniqueFd> descriptors) {
    if (command.has_attach() && descriptors.size() == 1) {
      const auto& encodes = command.attach().encodes();
      return channel_.Attach(command.attach().task(), {encodes.begin(), encodes.end()},
                             std::move(descriptors.front()));
    }
    if (command.has_lease_end()) return DieAt(command.lease_end());
    for_good_ = for_good_ || command.for_good();
    if (command.has_attach_folder() && descriptors.size() == 1 &&
        static_cast<size_t>(command.attach_folder()) < ends_.stored_outputs().size()) {
      ends_.stored_outputs()[command.attach_folder()]->AttachFolder(std::move(descriptors.front()));
    } else if (command.has_start() && summarised_) {
      channel_.Start(command.start());
    } else if (command.has_finish()) {
      channel_.FinishInput();
    } else if (command.has_close()) {
      closing_ = true;
    } else {
      return Error(kInternal, "the channel was sent a malformed command");
    }
    return absl::OkStatus();
  }

  absl::Status Inform() {
    transcode::worker::ChannelEvent event;
    if (const ChannelPlan* channel_plan = summarised_ ? nullptr : channel_.channel_plan()) {
      summarised_ = true;
      *event.mutable_plans() = PlansOf(*channel_plan);
      RETURN_IF_ERROR(socket_.Send(event, {}, absl::InfiniteDuration()));
    }
    if (SteadyNow() < next_statistics_) return absl::OkStatus();
    next_statistics_ = SteadyNow() + kStatisticsSeconds;
    *event.mutable_statistics()->mutable_status() = StatusOf(channel_, ends_);
    event.mutable_statistics()->set_steps(channel_.CountSteps());
    const absl::Status status = socket_.Send(event, {}, absl::ZeroDuration());
    return absl::IsDeadlineExceeded(status) ? absl::OkStatus() : status;
  }

  const control::ControlSocket& socket_;
  const system::Waker& waker_;
  const ChannelEnds& ends_;
  LiveChannel channel_;
  bool summarised_ = false;
  bool closing_ = false;
  bool for_good_ = false;
  double next_statistics_ = 0;
};

// No later run will carry this channel's playlists on, so if the daemon is killed it takes a moment
// to close them.
void OutliveDaemonBriefly() {
  if (std::signal(SIGUSR1, [](int /*signal*/) { alarm(2); }) != SIG_ERR)
    prctl(PR_SET_PDEATHSIG, SIGUSR1);
}

absl::StatusOr<transcode::v1::TranscodeResult> Serve(const control::ControlSocket& socket) {
  transcode::worker::ChannelCommand first;
  ASSIGN_OR_RETURN(std::vector<UniqueFd> descriptors, socket.Receive(first, absl::Minutes(1)));
  const transcode::worker::OpenChannel& open = first.open();
  ASSIGN_OR_RETURN(const std::unique_ptr<ChannelEnds> ends,
                   ChannelEnds::Open(open, std::move(descriptors), socket));
  if (!ends->options().feeds.empty()) {
    ASSIGN_OR_RETURN(const std::shared_ptr<system::Waker> waker, system::Waker::Create());
    ChannelLoop loop(socket, *waker, *ends);
    if (!open.stored()) {
      if (open.outputs(0).has_folder()) OutliveDaemonBriefly();
      return loop.RunForClient();
    }
    const absl::Status ran = loop.RunStored();
    if (!loop.for_good()) {
      RETURN_IF_ERROR(ran);
      return transcode::v1::TranscodeResult();
    }
  }
  RETURN_IF_ERROR(ends->Conclude());
  return transcode::v1::TranscodeResult();
}

}  // namespace

int ChannelMain() {
  pipeline::SetUpCodecLibraries();
  // libsrt logs there, and any peer could fill the daemon's log that way.
  std::cerr.rdbuf(nullptr);
  const control::ControlSocket socket{UniqueFd(control::kWorkerControlFd)};
  absl::StatusOr<transcode::v1::TranscodeResult> result = Serve(socket);
  transcode::worker::ChannelEvent event;
  if (result.ok()) {
    *event.mutable_done()->mutable_result()->add_results() = *std::move(result);
  } else {
    *event.mutable_done()->mutable_failure() = control::ToFailure(result.status());
  }
  const absl::Status sent = socket.Send(event, {}, absl::InfiniteDuration());
  return sent.ok() || absl::IsUnavailable(sent) ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace transcoded::channel

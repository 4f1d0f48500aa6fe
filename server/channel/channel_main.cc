#include "server/channel/channel_main.h"

#include <cstdlib>
#include <iostream>

#include "base/status_macros.h"
#include "codec/channel/channel.h"
#include "codec/channel/push_destination.h"
#include "codec/channel/transport.h"
#include "codec/pipeline/transcode.h"
#include "codec/plan/container.h"
#include "server/channel/endpoint_proto.h"
#include "server/channel/live_source.h"
#include "server/channel/returned_output.h"
#include "server/common/codec_proto/from_proto.h"
#include "server/common/codec_proto/to_proto.h"
#include "server/common/control/failure.h"
#include "server/common/system/waker.h"
#include "transcode/worker/channel.pb.h"

namespace transcoded::channel {
namespace {

namespace wire = transcode::worker;

constexpr double kStatisticsSeconds = 0.2;

// Runs a channel as the daemon tells it to, and keeps the daemon informed.
class ChannelLoop {
 public:
  ChannelLoop(const control::ControlSocket& socket, const system::Waker& waker, LiveSource& source,
              LiveChannel& channel)
      : socket_(socket), waker_(waker), source_(source), channel_(channel) {}

  absl::StatusOr<transcode::v1::TranscodeResult> Run() {
    const absl::Status ran = RunToEnd();
    // After a failure too, so that players stop waiting for a playlist to grow.
    const absl::StatusOr<pipeline::Report> report = channel_.Close();
    RETURN_IF_ERROR(ran);
    RETURN_IF_ERROR(report.status());
    transcode::v1::TranscodeResult result = codec_proto::ResultOf(*report);
    result.set_dropped_frames(channel_.statistics().dropped_frames);
    return result;
  }

 private:
  absl::Status RunToEnd() {
    while (!closing_) {
      ASSIGN_OR_RETURN(const bool ended, channel_.Step());
      if (ended) break;
      RETURN_IF_ERROR(Inform());
      std::vector<pollfd> interests = channel_.Interests();
      interests.push_back({socket_.fd(), POLLIN});
      waker_.Wait(kStatisticsSeconds, std::move(interests));
      wire::ChannelCommand command;
      auto descriptors = socket_.Receive(command, absl::ZeroDuration());
      if (absl::IsDeadlineExceeded(descriptors.status())) continue;
      RETURN_IF_ERROR(descriptors.status());
      RETURN_IF_ERROR(Obey(command, *std::move(descriptors)));
    }
    return absl::OkStatus();
  }

  absl::Status Obey(const wire::ChannelCommand& command, std::vector<UniqueFd> descriptors) {
    if (command.has_attach() && descriptors.size() == 1) {
      const auto& encodes = command.attach().encodes();
      return channel_.Attach(command.attach().task(), {encodes.begin(), encodes.end()},
                             std::move(descriptors.front()));
    }
    if (command.has_start() && summarised_) {
      channel_.Start(command.start());
    } else if (command.has_finish()) {
      source_.Finish();
    } else if (command.has_close()) {
      closing_ = true;
    } else {
      return Error(kInternal, "the channel was sent a malformed command");
    }
    return absl::OkStatus();
  }

  absl::Status Inform() {
    wire::ChannelEvent event;
    if (const ChannelPlan* channel_plan = summarised_ ? nullptr : channel_.channel_plan()) {
      summarised_ = true;
      *event.mutable_plan_summary() =
          codec_proto::SummaryOf(channel_plan->source_info(), channel_plan->plan(), std::nullopt);
      RETURN_IF_ERROR(socket_.Send(event, {}, absl::InfiniteDuration()));
    }
    if (SteadyNow() < next_statistics_) return absl::OkStatus();
    next_statistics_ = SteadyNow() + kStatisticsSeconds;
    const LiveChannel::Statistics statistics = channel_.statistics();
    wire::ChannelStatistics& sent = *event.mutable_statistics();
    sent.set_connections(statistics.connections);
    sent.set_frames(statistics.frames);
    sent.set_dropped_frames(statistics.dropped_frames);
    sent.set_steps(statistics.steps);
    sent.set_position_us(statistics.position.count());
    const absl::Status status = socket_.Send(event, {}, absl::ZeroDuration());
    return absl::IsDeadlineExceeded(status) ? absl::OkStatus() : status;
  }

  const control::ControlSocket& socket_;
  const system::Waker& waker_;
  LiveSource& source_;
  LiveChannel& channel_;
  bool summarised_ = false;
  bool closing_ = false;
  double next_statistics_ = 0;
};

// A listener may wait hours for its source, so what can be refused now is.
absl::Status CheckRequest(const plan::Request& request, bool to_folder) {
  ASSIGN_OR_RETURN(const plan::Container container, plan::ChooseContainer(request));
  if (!to_folder || plan::IsPackage(container)) return absl::OkStatus();
  return Error(kInvalidSpec,
               "a live transcode takes an output path only for HLS or DASH; a single stream is "
               "sent back");
}

absl::StatusOr<std::unique_ptr<media::Destination>> OpenDestination(
    const wire::OpenChannel& open, const std::vector<UniqueFd>& descriptors,
    const control::ControlSocket& socket, media::ProgressTracker& tracker) {
  if (open.has_push())
    return MakePushDestination(EndpointOf(open.push(), descriptors), kFirstContactTime, tracker);
  if (open.to_folder()) return media::DestinationOfDescriptor(descriptors.back().get(), tracker);
  return MakeReturnedOutput(socket);
}

absl::StatusOr<transcode::v1::TranscodeResult> Serve(const control::ControlSocket& socket) {
  wire::ChannelCommand first;
  ASSIGN_OR_RETURN(const std::vector<UniqueFd> descriptors,
                   socket.Receive(first, absl::Minutes(1)));
  const wire::OpenChannel& open = first.open();
  if (std::ssize(descriptors) !=
      (open.has_source() && !open.source().has_gateway() ? 0 : 1) + (open.to_folder() ? 1 : 0)) {
    return Error(kInternal, "the channel was sent a malformed command");
  }
  ASSIGN_OR_RETURN(const plan::Request request, plan::ParseSpec(open.spec(), open.output_name()));
  RETURN_IF_ERROR(CheckRequest(request, open.to_folder()));

  media::ProgressTracker reading;
  media::ProgressTracker writing;
  ASSIGN_OR_RETURN(const std::unique_ptr<LiveSource> source,
                   open.has_source() ? MakeLiveSource(open.source(), descriptors,
                                                      Micros(open.reconnect_timeout_us()),
                                                      codec_proto::LimitsOf(open.limits()), reading)
                                     : MakeDescriptorSource(descriptors.front().get(), reading));
  ASSIGN_OR_RETURN(const std::unique_ptr<media::Destination> destination,
                   OpenDestination(open, descriptors, socket, writing));
  ASSIGN_OR_RETURN(const std::shared_ptr<system::Waker> waker, system::Waker::Create());
  LiveChannel channel({*source, reading, *destination, open.has_push()}, request,
                      codec_proto::LimitsOf(open.limits()), [&] { waker->Wake(); });
  return ChannelLoop(socket, *waker, *source, channel).Run();
}

}  // namespace

int ChannelMain() {
  pipeline::SetUpCodecLibraries();
  // libsrt logs there, and any peer could fill the daemon's log that way.
  std::cerr.rdbuf(nullptr);
  const control::ControlSocket socket{UniqueFd(control::kWorkerControlFd)};
  absl::StatusOr<transcode::v1::TranscodeResult> result = Serve(socket);
  wire::ChannelEvent event;
  if (result.ok()) {
    *event.mutable_done()->mutable_result()->add_results() = *std::move(result);
  } else {
    *event.mutable_done()->mutable_failure() = control::ToFailure(result.status());
  }
  const absl::Status sent = socket.Send(event, {}, absl::InfiniteDuration());
  return sent.ok() || absl::IsUnavailable(sent) ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace transcoded::channel

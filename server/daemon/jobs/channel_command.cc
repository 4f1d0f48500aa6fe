#include "server/daemon/jobs/channel_command.h"

#include "base/status_macros.h"
#include "server/common/control/failure.h"
#include "server/daemon/fleet/fleet.h"
#include "server/daemon/fleet/worker.h"
#include "server/daemon/jobs/live_url.h"

namespace transcoded::jobs {
namespace {

absl::Status CheckPushFormat(const transcode::worker::LiveEndpoint& push, v1::Container container) {
  const bool srt = push.protocol() == transcode::worker::LiveEndpoint::SRT;
  if (container == v1::CONTAINER_UNSPECIFIED || (srt && container == v1::CONTAINER_TS)) {
    return absl::OkStatus();
  }
  return Error(kInvalidSpec, srt ? "SRT carries MPEG-TS, and no other format"
                                 : "RTMP carries FLV, so no format can be chosen");
}

}  // namespace

absl::StatusOr<ChannelCommand> ChannelCommand::Create(const Services& services,
                                                      const std::vector<JobOutput>& outputs) {
  ChannelCommand command(services);
  *command.open().mutable_limits() =
      fleet::StartCommand(services.fleet.options(), "").start().limits();
  for (const JobOutput& output : outputs) {
    transcode::worker::OpenChannel::Output& added = *command.open().add_outputs();
    *added.mutable_request()->mutable_spec() = output.spec;
    added.mutable_request()->set_name(output.name);
    if (output.destination != JobOutput::kUrl) continue;
    ASSIGN_OR_RETURN(*added.mutable_push(),
                     ResolveLiveUrl(output.location, LiveEnd::kPush, services));
    RETURN_IF_ERROR(CheckPushFormat(added.push(), output.spec.container()));
  }
  return command;
}

uint32_t ChannelCommand::AddDescriptor(int fd) {
  descriptors_.push_back(fd);
  return descriptors_.size() - 1;
}

absl::Status ChannelCommand::AddSource(const std::string& url, OtherApplications others) {
  ASSIGN_OR_RETURN(transcode::worker::LiveEndpoint source,
                   ResolveLiveUrl(url, LiveEnd::kSource, *services_));
  ASSIGN_OR_RETURN(gateways_.emplace_back(), OpenListener(*services_, source, others));
  if (gateways_.back().valid()) source.set_gateway(AddDescriptor(gateways_.back().get()));
  *open().add_sources() = std::move(source);
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<ChannelProcess>> ChannelCommand::Start() const {
  const bool runs = command_.open().has_input() || !command_.open().sources().empty();
  ASSIGN_OR_RETURN(std::unique_ptr<ChannelProcess> process,
                   ChannelProcess::Start(*services_, /*counted=*/runs));
  RETURN_IF_ERROR(process->Send(command_, descriptors_));
  return process;
}

absl::Status ChannelCommand::RunOnce() const {
  ASSIGN_OR_RETURN(const std::unique_ptr<ChannelProcess> process, Start());
  ASSIGN_OR_RETURN(const std::optional<transcode::worker::ChannelEvent> event,
                   process->Receive(services_->fleet.options().start_timeout));
  if (!event || !event->has_done())
    return Error(kNoCapacity, "the channel's process did not answer (--start-timeout)");
  return event->done().has_failure() ? control::FromFailure(event->done().failure())
                                     : absl::OkStatus();
}

}  // namespace transcoded::jobs

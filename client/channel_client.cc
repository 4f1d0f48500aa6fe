#include "client/channel_client.h"

#include <utility>

#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "base/url.h"
#include "client/connection.h"
#include "client/daemon_paths.h"
#include "client/utf8.h"
#include "client/waiter.h"
#include "transcode/v1/channel.grpc.pb.h"

namespace transcoded {
namespace {

namespace fs = std::filesystem;
namespace v1 = transcode::v1;
using ChannelStub = v1::ChannelService::Stub;

template <typename Request, typename Response>
using ChannelMethod = grpc::Status (ChannelStub::*)(grpc::ClientContext*, const Request&,
                                                    Response*);

// Longer than the daemon waits for its database.
constexpr absl::Duration kChannelCallLimit = absl::Seconds(60);
// Longer than a cluster takes to find that a channel's node has died.
constexpr absl::Duration kStopPatience = absl::Minutes(2);

template <typename Request, typename Response>
absl::StatusOr<Response> CallChannels(const Connection& connection,
                                      ChannelMethod<Request, Response> method,
                                      const Request& request, const CallOptions& options) {
  ClientCall call(connection, options, kChannelCallLimit);
  Response response;
  const absl::Status status =
      call.Explain((ChannelStub(connection.channel).*method)(call.context(), request, &response));
  if (absl::IsUnimplemented(status)) {
    return Error(kInvalidSpec, absl::StrCat("the daemon at ", connection.address,
                                            " is too old to store channels: upgrade it"));
  }
  RETURN_IF_ERROR(status);
  return response;
}

template <typename Request, typename Response>
absl::StatusOr<Response> CallByName(const Connection& connection,
                                    ChannelMethod<Request, Response> method,
                                    const std::string& name, const CallOptions& options) {
  if (!IsUtf8(name)) return Error(kChannelNotFound, "a channel's name is letters and digits");
  Request request;
  request.set_name(name);
  return CallChannels(connection, method, request, options);
}

template <typename Response>
absl::StatusOr<v1::Channel> ChannelIn(absl::StatusOr<Response> response) {
  RETURN_IF_ERROR(response.status());
  return std::move(*response->mutable_channel());
}

}  // namespace

absl::StatusOr<v1::Channel> ChannelClient::Create(const v1::CreateChannelRequest& request,
                                                  const CallOptions& options) const {
  const v1::ChannelSpec& spec = request.spec();
  if (!IsUtf8(request.name()) || !IsUtf8(spec.backup_url()) || !IsUtf8(spec.webhook_url()))
    return Error(kInvalidSpec, "a channel's name and URLs must be UTF-8");
  return ChannelIn(CallChannels(*connection_, &ChannelStub::CreateChannel, request, options));
}

absl::StatusOr<v1::Channel> ChannelClient::Create(v1::CreateChannelRequest request,
                                                  const Url& source,
                                                  const std::vector<Location>& outputs,
                                                  const CallOptions& options) const {
  if (SchemeOf(source.text).empty()) {
    return Error(kInvalidSpec,
                 "a channel's source is a URL, such as srt://:9000 or rtsp://camera/stream; "
                 "`run --live` takes a file or a pipe");
  }
  v1::ChannelSpec& spec = *request.mutable_spec();
  v1::TranscodeStart& start = *spec.mutable_transcode();
  RETURN_IF_ERROR(CheckFurtherOutputs(*connection_, start, outputs.size(), options));
  start.clear_input_path();
  ASSIGN_OR_RETURN(*start.mutable_input_url(), NameForDaemon(source, /*is_output=*/false));
  const auto resolve = [&](std::string& path) -> absl::Status {
    ASSIGN_OR_RETURN(path, NameForDaemon(fs::path(path), /*is_output=*/false));
    return CheckSeen(*connection_, path, /*is_input=*/true, options);
  };
  for (v1::FurtherInput& further : *start.mutable_inputs()) {
    if (further.has_path()) RETURN_IF_ERROR(resolve(*further.mutable_path()));
  }
  if (spec.has_slate_path()) RETURN_IF_ERROR(resolve(*spec.mutable_slate_path()));
  RETURN_IF_ERROR(NameOutputsForDaemon(*connection_, outputs, start, options));
  return Create(request, options);
}

absl::StatusOr<v1::Channel> ChannelClient::Get(const std::string& name,
                                               const CallOptions& options) const {
  return ChannelIn(CallByName(*connection_, &ChannelStub::GetChannel, name, options));
}

absl::StatusOr<std::vector<v1::Channel>> ChannelClient::List(const CallOptions& options) const {
  std::vector<v1::Channel> channels;
  v1::ListChannelsRequest request;
  do {
    ASSIGN_OR_RETURN(const v1::ListChannelsResponse page,
                     CallChannels(*connection_, &ChannelStub::ListChannels, request, options));
    channels.insert(channels.end(), page.channels().begin(), page.channels().end());
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return channels;
}

absl::StatusOr<v1::Channel> ChannelClient::Stop(const std::string& name,
                                                const CallOptions& options) const {
  return ChannelIn(CallByName(*connection_, &ChannelStub::StopChannel, name, options));
}

absl::StatusOr<v1::Channel> ChannelClient::StopAndWait(const std::string& name,
                                                       const CallOptions& options) const {
  ASSIGN_OR_RETURN(const Waiter waiter, Waiter::Create(options.deadline));
  const std::stop_callback on_stop(options.stop, [&] { waiter.Interrupt(); });
  const absl::Time give_up =
      options.deadline == absl::InfiniteFuture() ? absl::Now() + kStopPatience : options.deadline;
  ASSIGN_OR_RETURN(v1::Channel channel, Stop(name, options));
  while (channel.state() != v1::Channel::STOPPED) {
    if (absl::Now() >= give_up) {
      return Error(kTimedOut, absl::StrCat("channel ", name, " was told to stop, but is still ",
                                           v1::Channel::State_Name(channel.state())));
    }
    RETURN_IF_ERROR(waiter.Sleep(absl::Milliseconds(100)));
    ASSIGN_OR_RETURN(channel, Get(name, options));
  }
  if (!channel.has_error()) return channel;
  return Error(kOutputFailed,
               absl::StrCat("channel ", name, " has stopped, but its outputs may be unfinished: ",
                            channel.error().message()));
}

absl::StatusOr<v1::Channel> ChannelClient::Start(const std::string& name,
                                                 const CallOptions& options) const {
  return ChannelIn(CallByName(*connection_, &ChannelStub::StartChannel, name, options));
}

absl::Status ChannelClient::Delete(const std::string& name, const CallOptions& options) const {
  return CallByName(*connection_, &ChannelStub::DeleteChannel, name, options).status();
}

}  // namespace transcoded

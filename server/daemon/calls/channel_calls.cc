// The calls of ChannelService. Each waits for the database.
#include <utility>

#include "base/status_macros.h"
#include "server/daemon/calls/calls.h"

namespace transcoded::calls {
namespace {

// Every Channel in an answer passes through here, for what depends on how the client has come.
void CompleteChannel(const Context& call, const play::PlayService* player, v1::Channel& channel) {
  if (player != nullptr) player->AddPlayUrls(channel, call.http_origin);
}

template <typename Response>
absl::StatusOr<Response> WithChannel(const Context& call, play::PlayService* player,
                                     absl::StatusOr<v1::Channel> channel) {
  Response response;
  ASSIGN_OR_RETURN(*response.mutable_channel(), std::move(channel));
  CompleteChannel(call, player, *response.mutable_channel());
  return response;
}

}  // namespace

void Calls::DefineChannelCalls(channels::StoredChannels& channels, play::PlayService* player) {
  constexpr access::AccessLevel kAnyClient = access::AccessLevel::kClient;
  const auto create = [&channels, player](const Context& call,
                                          const v1::CreateChannelRequest& request) {
    return WithChannel<v1::CreateChannelResponse>(call, player,
                                                  channels.Create(call.client, request));
  };
  const auto get = [&channels, player](const Context& call, const v1::GetChannelRequest& request) {
    return WithChannel<v1::GetChannelResponse>(call, player,
                                               channels.Get(call.client, request.name()));
  };
  const auto list = [&channels, player](const Context& call, const v1::ListChannelsRequest& request)
      -> absl::StatusOr<v1::ListChannelsResponse> {
    ASSIGN_OR_RETURN(v1::ListChannelsResponse page, channels.List(call.client, request));
    for (v1::Channel& channel : *page.mutable_channels()) {
      CompleteChannel(call, player, channel);
    }
    return page;
  };
  const auto stop = [&channels, player](const Context& call,
                                        const v1::StopChannelRequest& request) {
    return WithChannel<v1::StopChannelResponse>(
        call, player, channels.Stop(call.client, request.name(), call.interruption));
  };
  const auto start = [&channels, player](const Context& call,
                                         const v1::StartChannelRequest& request) {
    return WithChannel<v1::StartChannelResponse>(call, player,
                                                 channels.Start(call.client, request.name()));
  };
  const auto forget = [&channels](const Context& call, const v1::DeleteChannelRequest& request)
      -> absl::StatusOr<v1::DeleteChannelResponse> {
    RETURN_IF_ERROR(channels.Delete(call.client, request.name(), call.interruption));
    return v1::DeleteChannelResponse();
  };
  create_channel = {kAnyClient, Kind::kOrdinary, create};
  get_channel = {kAnyClient, Kind::kOrdinary, get};
  list_channels = {kAnyClient, Kind::kOrdinary, list};
  stop_channel = {kAnyClient, Kind::kUrgent, stop};
  start_channel = {kAnyClient, Kind::kOrdinary, start};
  delete_channel = {kAnyClient, Kind::kOrdinary, forget};
}

}  // namespace transcoded::calls

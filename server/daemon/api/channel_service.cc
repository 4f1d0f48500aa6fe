#include "server/daemon/api/channel_service.h"

#include "server/daemon/api/rpc_guard.h"
#include "server/daemon/calls/calls.h"
#include "transcode/v1/channel.grpc.pb.h"

namespace transcoded::api {
namespace {

namespace v1 = transcode::v1;

using Context = grpc::CallbackServerContext;

class ChannelApi final : public v1::ChannelService::CallbackService {
 public:
  ChannelApi(const calls::Calls& calls, const RpcGuard& guard) : calls_(calls), guard_(guard) {}

  grpc::ServerUnaryReactor* CreateChannel(Context* context, const v1::CreateChannelRequest* request,
                                          v1::CreateChannelResponse* response) override {
    return guard_.Answer(context, calls_.create_channel, request, response);
  }

  grpc::ServerUnaryReactor* GetChannel(Context* context, const v1::GetChannelRequest* request,
                                       v1::GetChannelResponse* response) override {
    return guard_.Answer(context, calls_.get_channel, request, response);
  }

  grpc::ServerUnaryReactor* ListChannels(Context* context, const v1::ListChannelsRequest* request,
                                         v1::ListChannelsResponse* response) override {
    return guard_.Answer(context, calls_.list_channels, request, response);
  }

  grpc::ServerUnaryReactor* StopChannel(Context* context, const v1::StopChannelRequest* request,
                                        v1::StopChannelResponse* response) override {
    return guard_.Answer(context, calls_.stop_channel, request, response);
  }

  grpc::ServerUnaryReactor* StartChannel(Context* context, const v1::StartChannelRequest* request,
                                         v1::StartChannelResponse* response) override {
    return guard_.Answer(context, calls_.start_channel, request, response);
  }

  grpc::ServerUnaryReactor* DeleteChannel(Context* context, const v1::DeleteChannelRequest* request,
                                          v1::DeleteChannelResponse* response) override {
    return guard_.Answer(context, calls_.delete_channel, request, response);
  }

 private:
  const calls::Calls& calls_;
  const RpcGuard& guard_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeChannelService(const calls::Calls& calls,
                                                  const RpcGuard& guard) {
  return std::make_unique<ChannelApi>(calls, guard);
}

}  // namespace transcoded::api

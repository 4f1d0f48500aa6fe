#pragma once

#include <memory>

namespace grpc {
class Service;
}  // namespace grpc

namespace transcoded::calls {
class Calls;
}  // namespace transcoded::calls

namespace transcoded::api {

class RpcGuard;

// Serves transcode.v1.ChannelService. Both arguments must outlive it.
std::unique_ptr<grpc::Service> MakeChannelService(const calls::Calls& calls, const RpcGuard& guard);

}  // namespace transcoded::api

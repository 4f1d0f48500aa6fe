#pragma once

#include <memory>

namespace grpc {
class Service;
}  // namespace grpc

namespace transcoded::queue {
class JobQueue;
}  // namespace transcoded::queue

namespace transcoded::api {

class RpcGuard;

// Serves transcode.v1.JobService. Both arguments must outlive it.
std::unique_ptr<grpc::Service> MakeJobService(queue::JobQueue& queue, const RpcGuard& guard);

}  // namespace transcoded::api

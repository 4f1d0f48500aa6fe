#pragma once

#include <memory>

namespace grpc {
class Service;
}  // namespace grpc

namespace transcoded {

class RpcGuard;
class JobQueue;

// Serves transcode.v1.JobService. Both arguments must outlive it.
std::unique_ptr<grpc::Service> MakeJobService(JobQueue& queue, const RpcGuard& guard);

}  // namespace transcoded

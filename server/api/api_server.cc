#include "server/api/api_server.h"

#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <chrono>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "server/api/reactors.h"
#include "server/fleet/fleet.h"
#include "server/jobs/jobs.h"
#include "server/system/log.h"
#include "transcode/v1/service.grpc.pb.h"

namespace transcoded {
namespace {

using Context = grpc::CallbackServerContext;

// Pings find a client whose machine has vanished while its job waits or runs.
constexpr int kKeepaliveMilliseconds = 60'000;
constexpr int kLeastClientPingMilliseconds = 5'000;

grpc::ServerUnaryReactor* Answer(Context* context, const absl::Status& status) {
  grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
  reactor->Finish(ToGrpc(*context, status));
  return reactor;
}

template <typename Response>
absl::Status Store(absl::StatusOr<Response> answer, Response* response) {
  ASSIGN_OR_RETURN(*response, std::move(answer));
  return absl::OkStatus();
}

class Service final : public v1::TranscodeService::CallbackService {
 public:
  Service(const Services& services, CallThreads& threads)
      : services_(services), threads_(threads) {}

  grpc::ServerBidiReactor<v1::TranscodeRequest, v1::TranscodeResponse>* Transcode(
      Context* context) override {
    return TranscodeReactor::Launch(std::make_shared<TranscodeReactor>(*context, threads_),
                                    threads_, services_.limits.client_timeout,
                                    [this](Caller& caller, std::shared_ptr<Waker> waker) {
                                      return ServeTranscode(services_, caller, std::move(waker));
                                    });
  }

  grpc::ServerReadReactor<v1::ProbeRequest>* Probe(Context* context,
                                                   v1::ProbeResponse* response) override {
    return ProbeReactor::Launch(std::make_shared<ProbeReactor>(*context, threads_), threads_,
                                services_.limits.client_timeout,
                                [this, response](Caller& caller, std::shared_ptr<Waker> waker) {
                                  return Store(ServeProbe(services_, caller, std::move(waker)),
                                               response);
                                });
  }

  grpc::ServerUnaryReactor* ListDevices(Context* context, const v1::ListDevicesRequest* /*request*/,
                                        v1::ListDevicesResponse* response) override {
    for (v1::Device& device : services_.fleet.ListDevices()) {
      *response->add_devices() = std::move(device);
    }
    return Answer(context, absl::OkStatus());
  }

  grpc::ServerUnaryReactor* DrainDevice(Context* context, const v1::DrainDeviceRequest* request,
                                        v1::DrainDeviceResponse* response) override {
    return Answer(context, Store(services_.fleet.Drain(request->device(), request->undo()),
                                 response->mutable_device()));
  }

  // On a thread of its own, because a network file system can take any time to answer.
  grpc::ServerUnaryReactor* StatPaths(Context* context, const v1::StatPathsRequest* request,
                                      v1::StatPathsResponse* response) override {
    grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
    const absl::Status status = threads_.Launch(nullptr, [=, this] {
      reactor->Finish(ToGrpc(*context, Store(ServeStatPaths(services_, *request), response)));
    });
    if (!status.ok()) reactor->Finish(ToGrpc(*context, status));
    return reactor;
  }

 private:
  const Services& services_;
  CallThreads& threads_;
};

class GrpcServer final : public ApiServer {
 public:
  GrpcServer(const Services& services, CallThreads& threads) : service_(services, threads) {}

  absl::Status Listen(std::vector<std::string> addresses) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    // Otherwise a second daemon on the same port would silently take half of the calls.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMilliseconds);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                               kLeastClientPingMilliseconds);
    std::vector<int> ports(addresses.size());
    for (size_t i = 0; i < addresses.size(); ++i) {
      builder.AddListeningPort(addresses[i], grpc::InsecureServerCredentials(), &ports[i]);
    }
    builder.RegisterService(&service_);
    server_ = builder.BuildAndStart();
    if (!server_) {
      return absl::UnavailableError("cannot listen on " + absl::StrJoin(addresses, " and "));
    }
    server_->GetHealthCheckService()->SetServingStatus(v1::TranscodeService::service_full_name(),
                                                       true);
    for (size_t i = 0; i < addresses.size(); ++i) {
      std::string& address = addresses[i];
      if (!absl::StartsWith(address, "unix:")) {
        address = absl::StrCat(address.substr(0, address.rfind(':') + 1), ports[i]);
      }
      Log(LogLevel::kInfo, "listening on ", address);
    }
    return absl::OkStatus();
  }

  void ReportNotServing() override { server_->GetHealthCheckService()->SetServingStatus(false); }

  void Shutdown(Seconds patience) override {
    server_->Shutdown(std::chrono::system_clock::now() +
                      std::chrono::milliseconds(static_cast<int>(patience * 1000)));
  }

 private:
  Service service_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ApiServer>> ApiServer::Start(
    const std::vector<std::string>& addresses, const Services& services, CallThreads& threads) {
  gpr_set_log_function([](gpr_log_func_args* line) {
    Log(line->severity == GPR_LOG_SEVERITY_ERROR ? LogLevel::kError : LogLevel::kDebug,
        "gRPC: ", line->message);
  });
  auto server = std::make_unique<GrpcServer>(services, threads);
  RETURN_IF_ERROR(server->Listen(addresses));
  return server;
}

}  // namespace transcoded

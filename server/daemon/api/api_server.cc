#include "server/daemon/api/api_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <algorithm>
#include <chrono>
#include <iterator>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "server/common/system/descriptors.h"
#include "server/common/system/log.h"
#include "server/daemon/api/channel_service.h"
#include "server/daemon/api/grpc_log.h"
#include "server/daemon/api/job_service.h"
#include "server/daemon/api/reactors.h"
#include "server/daemon/api/rpc_guard.h"
#include "server/daemon/calls/calls.h"
#include "transcode/v1/play.grpc.pb.h"
#include "transcode/v1/service.grpc.pb.h"

namespace transcoded::api {
namespace {

using Context = grpc::CallbackServerContext;

constexpr char kJobServiceName[] = "transcode.v1.JobService";
constexpr char kChannelServiceName[] = "transcode.v1.ChannelService";

// Pings find a client whose machine has vanished while its job waits or runs.
constexpr int kKeepaliveMilliseconds = 60'000;
constexpr int kLeastClientPingMilliseconds = 5'000;

class Service final : public v1::TranscodeService::CallbackService {
 public:
  Service(const calls::Calls& calls, const RpcGuard& guard) : calls_(calls), guard_(guard) {}

  grpc::ServerBidiReactor<v1::TranscodeRequest, v1::TranscodeResponse>* Transcode(
      Context* context) override {
    return Stream<TranscodeReactor>(
        *context, [this](calls::Stream& stream) { return calls_.Transcode(stream); });
  }

  grpc::ServerReadReactor<v1::ProbeRequest>* Probe(Context* context,
                                                   v1::ProbeResponse* response) override {
    return Stream<ProbeReactor>(*context, [=, this](calls::Stream& stream) {
      ASSIGN_OR_RETURN(*response, calls_.Probe(stream));
      return absl::OkStatus();
    });
  }

  grpc::ServerUnaryReactor* ListDevices(Context* context, const v1::ListDevicesRequest* request,
                                        v1::ListDevicesResponse* response) override {
    return guard_.Answer(context, calls_.list_devices, request, response);
  }

  grpc::ServerUnaryReactor* DrainDevice(Context* context, const v1::DrainDeviceRequest* request,
                                        v1::DrainDeviceResponse* response) override {
    return guard_.Answer(context, calls_.drain_device, request, response);
  }

  grpc::ServerUnaryReactor* CheckDevices(Context* context, const v1::CheckDevicesRequest* request,
                                         v1::CheckDevicesResponse* response) override {
    return guard_.Answer(context, calls_.check_devices, request, response);
  }

  grpc::ServerUnaryReactor* StatPaths(Context* context, const v1::StatPathsRequest* request,
                                      v1::StatPathsResponse* response) override {
    return guard_.Answer(context, calls_.stat_paths, request, response);
  }

  grpc::ServerUnaryReactor* ListFiles(Context* context, const v1::ListFilesRequest* request,
                                      v1::ListFilesResponse* response) override {
    return guard_.Answer(context, calls_.list_files, request, response);
  }

 private:
  // Admits a streaming call, and runs `serve(stream)` on a thread of its own.
  template <typename Reactor, typename Serve>
  Reactor* Stream(Context& context, Serve serve) {
    const auto reactor = std::make_shared<Reactor>(context, guard_.threads());
    const absl::StatusOr<jobs::Identity> client = guard_.Admit(context);
    if (client.ok()) {
      Reactor::Launch(reactor, guard_.threads(), calls_.limits().client_timeout,
                      [serve, client = *client](jobs::Caller& caller, const auto& waker) {
                        calls::Stream stream{client, caller, waker};
                        return serve(stream);
                      });
    } else {
      Reactor::Refuse(reactor, client.status());
    }
    return reactor.get();
  }

  const calls::Calls& calls_;
  const RpcGuard& guard_;
};

class PlayApi final : public v1::PlayService::CallbackService {
 public:
  PlayApi(const calls::Calls& calls, const RpcGuard& guard) : calls_(calls), guard_(guard) {}

  grpc::ServerUnaryReactor* Play(Context* context, const v1::PlayRequest* request,
                                 v1::PlayResponse* response) override {
    return guard_.Answer(context, calls_.play_url, request, response);
  }

 private:
  const calls::Calls& calls_;
  const RpcGuard& guard_;
};

// A Unix socket is never encrypted: its file's permissions guard it.
std::shared_ptr<grpc::ServerCredentials> CredentialsFor(const std::string& address,
                                                        const access::TlsKeys& keys) {
  if (keys.chain.empty() || absl::StartsWith(address, "unix:")) {
    return grpc::InsecureServerCredentials();
  }
  grpc::SslServerCredentialsOptions tls(
      keys.client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                             : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  tls.pem_root_certs = keys.client_ca;
  tls.pem_key_cert_pairs.push_back({keys.key, keys.chain});
  return grpc::SslServerCredentials(tls);
}

class GrpcServer final : public ApiServer {
 public:
  explicit GrpcServer(const calls::Calls& calls) : guard_(calls.access(), calls.threads()) {
    served_[v1::TranscodeService::service_full_name()] = std::make_unique<Service>(calls, guard_);
    served_[kJobServiceName] = MakeJobService(calls, guard_);
    served_[kChannelServiceName] = MakeChannelService(calls, guard_);
    served_[v1::PlayService::service_full_name()] = std::make_unique<PlayApi>(calls, guard_);
  }

  absl::Status Listen(std::vector<std::string> addresses, int max_connections) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    // Otherwise a second daemon on the same port would silently take half of the calls.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMilliseconds);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                               kLeastClientPingMilliseconds);
    // Older versions of gRPC lack this limit, and ignore it.
    builder.AddChannelArgument("grpc.max_allowed_incoming_connections", max_connections);
    std::vector<int> ports(addresses.size());
    for (size_t i = 0; i < addresses.size(); ++i) {
      builder.AddListeningPort(addresses[i], CredentialsFor(addresses[i], guard_.access().tls()),
                               &ports[i]);
    }
    for (const auto& [name, service] : served_) builder.RegisterService(service.get());
    // gRPC does not tell its sockets.
    const std::vector<int> others = system::ListeningSockets();
    server_ = builder.BuildAndStart();
    std::ranges::set_difference(system::ListeningSockets(), others, std::back_inserter(listeners_));
    if (!server_) {
      return absl::UnavailableError("cannot listen on " + absl::StrJoin(addresses, " and "));
    }
    for (const auto& [name, service] : served_) {
      server_->GetHealthCheckService()->SetServingStatus(name, true);
    }
    for (size_t i = 0; i < addresses.size(); ++i) {
      std::string& address = addresses[i];
      if (!absl::StartsWith(address, "unix:")) {
        address = absl::StrCat(address.substr(0, address.rfind(':') + 1), ports[i]);
      }
      Log(LogLevel::kInfo, "listening on ", address);
    }
    return absl::OkStatus();
  }

  std::vector<int> listeners() const override { return listeners_; }

  void ReportJobsServing(bool serving) override {
    server_->GetHealthCheckService()->SetServingStatus(kJobServiceName, serving);
    server_->GetHealthCheckService()->SetServingStatus(kChannelServiceName, serving);
  }

  void ReportNotServing() override { server_->GetHealthCheckService()->Shutdown(); }

  void Shutdown(Seconds patience) override {
    server_->Shutdown(std::chrono::system_clock::now() +
                      std::chrono::milliseconds(static_cast<int>(patience * 1000)));
  }

 private:
  const RpcGuard guard_;
  std::map<std::string, std::unique_ptr<grpc::Service>> served_;  // By full name.
  std::unique_ptr<grpc::Server> server_;
  std::vector<int> listeners_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ApiServer>> ApiServer::Start(
    const std::vector<std::string>& addresses, const calls::Calls& calls, int max_connections) {
  RedirectGrpcLog();
  auto server = std::make_unique<GrpcServer>(calls);
  RETURN_IF_ERROR(server->Listen(addresses, max_connections));
  return server;
}

}  // namespace transcoded::api

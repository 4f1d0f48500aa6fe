#include "server/daemon/api/rpc_guard.h"

#include <grpc/grpc_security_constants.h>

#include "absl/strings/match.h"
#include "base/errors.h"
#include "server/common/control/failure.h"
#include "server/common/system/log.h"

namespace transcoded::api {
namespace {

access::ClientCredentials CredentialsOf(const grpc::CallbackServerContext& context) {
  access::ClientCredentials credentials{.unix_socket = absl::StartsWith(context.peer(), "unix:")};
  const auto& metadata = context.client_metadata();
  if (const auto entry = metadata.find("authorization"); entry != metadata.end()) {
    credentials.token = access::BearerToken({entry->second.data(), entry->second.size()});
  }
  if (const auto tls = context.auth_context()) {
    credentials.certified = !tls->FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME).empty();
    const auto names = tls->FindPropertyValues(GRPC_X509_CN_PROPERTY_NAME);
    if (!names.empty()) credentials.common_name.assign(names[0].data(), names[0].size());
  }
  return credentials;
}

}  // namespace

grpc::Status ToGrpc(grpc::CallbackServerContext& context, const absl::Status& status) {
  constexpr size_t kMaxMessageBytes = 2000;  // Trailers are limited to 8 KiB, once escaped.
  if (status.ok()) return grpc::Status::OK;
  context.AddTrailingMetadata("transcode-error-reason", ReasonOf(status));
  return {static_cast<grpc::StatusCode>(status.code()),
          control::ValidUtf8(status.message().substr(0, kMaxMessageBytes))};
}

absl::StatusOr<jobs::Identity> RpcGuard::Admit(const grpc::CallbackServerContext& context,
                                               access::AccessLevel needed) const {
  absl::StatusOr<jobs::Identity> client = access_.Admit(CredentialsOf(context), needed);
  if (!client.ok()) {
    Log(LogLevel::kDebug, "refused a call from ", context.peer(), ": ", client.status().message());
  }
  return client;
}

grpc::ServerUnaryReactor* RpcGuard::Run(grpc::CallbackServerContext* context,
                                        access::AccessLevel needed, calls::Kind kind,
                                        Handler handler) const {
  grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
  const absl::StatusOr<jobs::Identity> client = Admit(*context, needed);
  const auto interruption = [context, &threads = threads_] {
    if (threads.aborted()) return Error(kShuttingDown, "the daemon is stopping");
    return context->IsCancelled() ? Error(kCancelled, "cancelled") : absl::OkStatus();
  };
  const auto answer = [=, handler = std::move(handler)] {
    reactor->Finish(ToGrpc(*context, handler({*client, interruption})));
  };
  absl::Status status = client.status();
  if (status.ok() && kind == calls::Kind::kInstant) {
    answer();
  } else if (status.ok()) {
    status = kind == calls::Kind::kUrgent ? threads_.LaunchUrgent(answer)
                                          : threads_.Launch(nullptr, answer);
  }
  if (!status.ok()) reactor->Finish(ToGrpc(*context, status));
  return reactor;
}

}  // namespace transcoded::api

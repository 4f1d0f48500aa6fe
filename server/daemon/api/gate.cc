#include "server/daemon/api/gate.h"

#include <grpc/grpc_security_constants.h>

#include "absl/strings/match.h"
#include "base/errors.h"
#include "server/common/control/failure.h"
#include "server/common/system/log.h"

namespace transcoded {
namespace {

Proof ProofOf(const grpc::CallbackServerContext& context) {
  Proof proof{.unix_socket = absl::StartsWith(context.peer(), "unix:")};
  const auto& metadata = context.client_metadata();
  if (const auto entry = metadata.find("authorization"); entry != metadata.end()) {
    proof.token = BearerToken({entry->second.data(), entry->second.size()});
  }
  if (const auto tls = context.auth_context()) {
    proof.certified = !tls->FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME).empty();
    const auto names = tls->FindPropertyValues(GRPC_X509_CN_PROPERTY_NAME);
    if (!names.empty()) proof.common_name.assign(names[0].data(), names[0].size());
  }
  return proof;
}

}  // namespace

grpc::Status ToGrpc(grpc::CallbackServerContext& context, const absl::Status& status) {
  constexpr size_t kMaxMessageBytes = 2000;  // Trailers are limited to 8 KiB, once escaped.
  if (status.ok()) return grpc::Status::OK;
  context.AddTrailingMetadata("transcode-error-reason", ReasonOf(status));
  return {static_cast<grpc::StatusCode>(status.code()),
          ValidUtf8(status.message().substr(0, kMaxMessageBytes))};
}

absl::StatusOr<Identity> Gate::Admit(const grpc::CallbackServerContext& context,
                                     Clearance needed) const {
  absl::StatusOr<Identity> client = access_.Admit(ProofOf(context), needed);
  if (!client.ok()) {
    Log(LogLevel::kDebug, "refused a call from ", context.peer(), ": ", client.status().message());
  }
  return client;
}

grpc::ServerUnaryReactor* Gate::Answer(grpc::CallbackServerContext* context, Clearance needed,
                                       const Handler& handler) const {
  grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
  const absl::StatusOr<Identity> client = Admit(*context, needed);
  reactor->Finish(ToGrpc(*context, client.ok() ? handler(*client) : client.status()));
  return reactor;
}

grpc::ServerUnaryReactor* Gate::AnswerOnThread(grpc::CallbackServerContext* context,
                                               Clearance needed, Handler handler) const {
  return Launch(context, needed, std::move(handler), /*urgent=*/false);
}

grpc::ServerUnaryReactor* Gate::AnswerUrgently(grpc::CallbackServerContext* context,
                                               Clearance needed, Handler handler) const {
  return Launch(context, needed, std::move(handler), /*urgent=*/true);
}

grpc::ServerUnaryReactor* Gate::Launch(grpc::CallbackServerContext* context, Clearance needed,
                                       Handler handler, bool urgent) const {
  grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
  const absl::StatusOr<Identity> client = Admit(*context, needed);
  absl::Status status = client.status();
  if (status.ok()) {
    const auto answer = [=, handler = std::move(handler)] {
      reactor->Finish(ToGrpc(*context, handler(*client)));
    };
    status = urgent ? threads_.LaunchUrgent(answer) : threads_.Launch(nullptr, answer);
  }
  if (!status.ok()) reactor->Finish(ToGrpc(*context, status));
  return reactor;
}

}  // namespace transcoded

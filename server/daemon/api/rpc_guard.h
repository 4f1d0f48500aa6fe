#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_callback.h>

#include <functional>

#include "absl/status/statusor.h"
#include "base/status_macros.h"
#include "server/daemon/access/access.h"
#include "server/daemon/calls/unary.h"
#include "server/daemon/jobs/call_threads.h"

namespace transcoded::api {

// Also puts the error's reason in the call's trailing metadata.
grpc::Status ToGrpc(grpc::CallbackServerContext& context, const absl::Status& status);

// Every RPC passes through here before it does anything else. Thread-safe.
class RpcGuard {
 public:
  // Both must outlive it.
  RpcGuard(access::Access& access, jobs::CallThreads& threads)
      : access_(access), threads_(threads) {}

  // For a streaming call: who is calling, or the status that the call must finish with.
  absl::StatusOr<jobs::Identity> Admit(
      const grpc::CallbackServerContext& context,
      access::AccessLevel needed = access::AccessLevel::kClient) const;

  // Admits a unary call, runs it, on a thread of its own if it can block, and finishes it. `call`
  // must outlive that.
  template <typename Request, typename Response>
  grpc::ServerUnaryReactor* Answer(grpc::CallbackServerContext* context,
                                   const calls::Unary<Request, Response>& call,
                                   const Request* request, Response* response) const {
    return Run(context, call.level, call.kind,
               [&call, request, response](const calls::Context& who) {
                 ASSIGN_OR_RETURN(*response, call.handle(who, *request));
                 return absl::OkStatus();
               });
  }

  access::Access& access() const { return access_; }
  jobs::CallThreads& threads() const { return threads_; }

 private:
  using Handler = std::function<absl::Status(const calls::Context&)>;

  grpc::ServerUnaryReactor* Run(grpc::CallbackServerContext* context, access::AccessLevel needed,
                                calls::Kind kind, Handler handler) const;

  access::Access& access_;
  jobs::CallThreads& threads_;
};

}  // namespace transcoded::api

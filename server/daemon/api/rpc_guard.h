#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/server_callback.h>

#include <functional>

#include "absl/status/statusor.h"
#include "server/daemon/access/access.h"
#include "server/daemon/jobs/call_threads.h"

namespace transcoded::api {

// Also puts the error's reason in the call's trailing metadata.
grpc::Status ToGrpc(grpc::CallbackServerContext& context, const absl::Status& status);

// Every RPC passes through here before it does anything else. Thread-safe.
class RpcGuard {
 public:
  using Handler = std::function<absl::Status(const jobs::Identity&)>;

  // Both must outlive it.
  RpcGuard(access::Access& access, jobs::CallThreads& threads)
      : access_(access), threads_(threads) {}

  // For a streaming call: who is calling, or the status that the call must finish with.
  absl::StatusOr<jobs::Identity> Admit(
      const grpc::CallbackServerContext& context,
      access::AccessLevel needed = access::AccessLevel::kClient) const;

  // Each admits a unary call, and finishes it with the handler's status. The first is for handlers
  // that never block; the second gives the handler a thread.
  grpc::ServerUnaryReactor* Answer(grpc::CallbackServerContext* context, access::AccessLevel needed,
                                   const Handler& handler) const;
  grpc::ServerUnaryReactor* AnswerOnThread(grpc::CallbackServerContext* context,
                                           access::AccessLevel needed, Handler handler) const;
  // As the second, for a call that must get through to a daemon that is full or stopping.
  grpc::ServerUnaryReactor* AnswerUrgently(grpc::CallbackServerContext* context,
                                           access::AccessLevel needed, Handler handler) const;

  access::Access& access() const { return access_; }
  jobs::CallThreads& threads() const { return threads_; }

 private:
  grpc::ServerUnaryReactor* Launch(grpc::CallbackServerContext* context, access::AccessLevel needed,
                                   Handler handler, bool urgent) const;

  access::Access& access_;
  jobs::CallThreads& threads_;
};

}  // namespace transcoded::api

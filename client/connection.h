#pragma once

// What the library's clients share. It is not installed.

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "client/client.h"
#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"

namespace transcoded {

// For the calls that a daemon answers from memory.
inline constexpr absl::Duration kQuickCallLimit = absl::Seconds(30);

// A channel to a daemon, and what each call on it carries. Immutable.
struct Connection {
  // Cannot fail with empty credentials.
  static absl::StatusOr<std::shared_ptr<const Connection>> Open(const std::string& address,
                                                                const Credentials& credentials);

  std::string address;
  std::string token;
  bool tls = false;
  std::shared_ptr<grpc::Channel> channel;
};

// One RPC's context, tied to the caller's deadline and stop token. Cancel() is thread-safe.
class ClientCall {
 public:
  // `connection` must outlive it.
  ClientCall(const Connection& connection, const CallOptions& options,
             absl::Duration limit = absl::InfiniteDuration());

  grpc::ClientContext* context() { return &context_; }
  void Cancel() { context_.TryCancel(); }

  // Gives the call's outcome its reason.
  absl::Status Explain(const grpc::Status& status) const;

 private:
  const Connection& connection_;
  absl::Time deadline_;
  grpc::ClientContext context_;
  std::stop_callback<std::function<void()>> on_stop_;
};

// Fails unless there is a spec for each of `outputs`, and the daemon would make them all. An older
// one would pass over the further outputs in silence.
absl::Status CheckFurtherOutputs(const Connection& connection,
                                 const transcode::v1::TranscodeStart& start, size_t outputs,
                                 const CallOptions& options);

}  // namespace transcoded

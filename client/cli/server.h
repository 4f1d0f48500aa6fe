#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "client/cli/command_line.h"
#include "client/cli/private_daemon.h"
#include "client/client.h"

namespace transcoded::cli {

// The daemon that a command goes to: the named one, else the installed service, else a private
// one. Not thread-safe.
class Server {
 public:
  // May fork, so the process must have no other thread yet.
  static absl::StatusOr<Server> Choose(const Command& command);

  // Waits for a private daemon and its devices to start.
  absl::StatusOr<Client> Connect(const CallOptions& options) const;

  bool is_private() const { return private_daemon_ != nullptr; }

 private:
  Server() = default;

  std::string address_;
  Credentials credentials_;
  std::unique_ptr<PrivateDaemon> private_daemon_;
  bool gpus_on_demand_ = false;
};

// An older daemon would ignore what it does not know, and call the result a success.
absl::Status CheckDaemonKnowsRequest(const Client& client,
                                     const transcode::v1::TranscodeStart& start,
                                     const CallOptions& options);

}  // namespace transcoded::cli

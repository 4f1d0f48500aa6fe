#pragma once

#include <future>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "server/common/control/control_socket.h"
#include "server/daemon/fleet/options.h"
#include "transcode/worker/gateway.pb.h"

namespace transcoded::jobs {

// The daemon's hold on the gateway of one port, which ends with it. A thread of its own starts the
// process, since the kernel kills that when its starting thread ends, and no job lasts as long. The
// thread logs what the gateway reports, and kills it if it hangs. Thread-safe.
class GatewayProcess {
 public:
  // `origin` names the port in the log.
  static absl::StatusOr<std::unique_ptr<GatewayProcess>> Start(const fleet::FleetOptions& options,
                                                               std::string origin);

  // The gateway gets a copy of `link`. Unset if it ended without an answer, as it does when its
  // last channel has just gone. By then it has left the port.
  absl::StatusOr<std::optional<transcode::worker::RouteAnswer>> AddRoute(
      const transcode::worker::AddRoute& command, int link) const;

  bool HasEnded() const;

 private:
  GatewayProcess(const fleet::FleetOptions& options, std::string origin);

  void Run(const std::stop_token& stop);
  // Returns whether the gateway is exiting by itself.
  bool Watch(const std::stop_token& stop) const;

  const fleet::FleetOptions& options_;
  const std::string origin_;
  // Set before `spawned_` is.
  std::optional<control::ControlSocket> socket_;
  std::promise<absl::Status> spawned_;
  std::promise<void> reaped_;
  const std::shared_future<void> ended_ = reaped_.get_future();
  // Last, so that it ends first.
  std::jthread thread_;
};

}  // namespace transcoded::jobs

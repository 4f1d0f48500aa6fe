#include "server/gateway/gateway_main.h"

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <thread>
#include <utility>

#include "base/errors.h"
#include "base/status_macros.h"
#include "server/common/control/failure.h"
#include "server/gateway/port_server.h"
#include "transcode/worker/gateway.pb.h"

namespace transcoded::gateway {
namespace {

namespace wire = transcode::worker;

constexpr int kHeartbeatMilliseconds = 250;
// The port may still be held by the gateway of a daemon that has just been killed.
constexpr Seconds kBindPatience = 1;
constexpr auto kBindPause = std::chrono::milliseconds(50);

// Keeps the port's routes as the daemon and the channels' links say.
class GatewayLoop {
 public:
  explicit GatewayLoop(const control::ControlSocket& daemon) : daemon_(daemon), refusals_(daemon) {}

  // Returns when the last channel has gone, or the daemon has.
  absl::Status Run() {
    for (absl::Duration patience = absl::Minutes(1);; patience = absl::ZeroDuration()) {
      wire::AddRoute command;
      auto descriptors = daemon_.Receive(command, patience);
      // After the command is read, so that a channel that died before it was sent has no key.
      routes_.Sweep();
      if (descriptors.ok()) {
        RETURN_IF_ERROR(Obey(command, *std::move(descriptors)));
        continue;
      }
      if (absl::IsUnavailable(descriptors.status())) return absl::OkStatus();
      if (!absl::IsDeadlineExceeded(descriptors.status())) return descriptors.status();
      if (routes_.empty()) return absl::OkStatus();
      Wait();
    }
  }

 private:
  void Wait() const {
    wire::GatewayEvent event;
    event.set_alive(true);
    // If the socket is full, the daemon has signs of life enough to read.
    daemon_.Send(event, {}, absl::ZeroDuration()).IgnoreError();
    std::vector<pollfd> interests = routes_.Closings();
    interests.push_back({daemon_.fd(), POLLIN});
    poll(interests.data(), interests.size(), kHeartbeatMilliseconds);
  }

  absl::Status Obey(const wire::AddRoute& command, std::vector<UniqueFd> descriptors) {
    if (descriptors.size() != 2)
      return Error(kInternal, "the gateway was sent a malformed command");
    const auto route = std::make_shared<Route>(command.endpoint(), std::move(descriptors[0]),
                                               command.any_application());
    wire::RouteAnswer answer;
    // The route comes first, so that no sender finds the port open and its key unknown.
    absl::Status status = routes_.Add(route);
    answer.set_taken(!status.ok());
    if (status.ok() && server_ == nullptr) status = Listen(command.endpoint());
    if (status.ok()) {
      answer.set_added(true);
    } else {
      routes_.Remove(*route);
      *answer.mutable_failure() = control::ToFailure(status);
    }
    // A job that no longer waits for it has closed its link too.
    control::ControlSocket(std::move(descriptors[1])).Send(answer).IgnoreError();
    return absl::OkStatus();
  }

  absl::Status Listen(const wire::LiveEndpoint& endpoint) {
    const auto start =
        endpoint.protocol() == wire::LiveEndpoint::SRT ? StartSrtServer : StartRtmpServer;
    auto server = start(endpoint, routes_, refusals_);
    while (!server.ok() && SteadyNow() < began_ + kBindPatience) {
      std::this_thread::sleep_for(kBindPause);
      server = start(endpoint, routes_, refusals_);
    }
    ASSIGN_OR_RETURN(server_, std::move(server));
    return absl::OkStatus();
  }

  const control::ControlSocket& daemon_;
  const Seconds began_ = SteadyNow();
  RefusalLog refusals_;
  RouteTable routes_;
  std::unique_ptr<PortServer> server_;
};

}  // namespace

int GatewayMain() {
  // libsrt logs there, and any peer could fill the daemon's log that way.
  std::cerr.rdbuf(nullptr);
  const control::ControlSocket daemon{UniqueFd(control::kWorkerControlFd)};
  return GatewayLoop(daemon).Run().ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace transcoded::gateway

#include "server/daemon/jobs/listeners.h"

#include <chrono>
#include <map>
#include <thread>
#include <tuple>

#include "base/errors.h"
#include "base/mutex.h"
#include "base/status_macros.h"
#include "server/common/control/failure.h"
#include "server/daemon/fleet/fleet.h"
#include "server/daemon/jobs/gateway_process.h"

namespace transcoded::jobs {
namespace {

// A link can outlive its channel by a moment, in a process that another thread is just starting.
constexpr Seconds kTakenKeyPatience = 1;
constexpr auto kTakenKeyPause = std::chrono::milliseconds(50);
// One may be exiting with its last channel. More than that have crashed.
constexpr int kMostGatewaysTried = 4;

}  // namespace

// Each address has a gateway of its own, so a key on loopback cannot be reached from beyond it.
class Gateways {
 public:
  absl::StatusOr<std::shared_ptr<GatewayProcess>> FindOrStart(
      const fleet::FleetOptions& options, const transcode::worker::LiveEndpoint& endpoint) {
    const MutexLock lock(mutex_);
    std::erase_if(running_, [](const auto& entry) { return entry.second->HasEnded(); });
    const Port port(endpoint.protocol(), endpoint.address(), endpoint.port());
    if (const auto found = running_.find(port); found != running_.end()) return found->second;
    ASSIGN_OR_RETURN(std::shared_ptr<GatewayProcess> started,
                     GatewayProcess::Start(options, endpoint.origin()));
    return running_[port] = std::move(started);
  }

 private:
  using Port = std::tuple<int, std::string, int>;

  Mutex mutex_;
  std::map<Port, std::shared_ptr<GatewayProcess>> running_ GUARDED_BY(mutex_);
};

std::shared_ptr<Gateways> MakeGateways() { return std::make_shared<Gateways>(); }

absl::StatusOr<UniqueFd> OpenListener(const Services& services,
                                      const transcode::worker::LiveEndpoint& endpoint,
                                      OtherApplications others) {
  using transcode::worker::LiveEndpoint;
  if (!endpoint.listens() ||
      (endpoint.protocol() != LiveEndpoint::RTMP && endpoint.protocol() != LiveEndpoint::SRT)) {
    return UniqueFd();
  }
  transcode::worker::AddRoute command;
  *command.mutable_endpoint() = endpoint;
  command.set_any_application(others == OtherApplications::kTakenUntilPortIsShared);
  const Seconds deadline = SteadyNow() + kTakenKeyPatience;
  for (int ended = 0; ended < kMostGatewaysTried;) {
    ASSIGN_OR_RETURN(const std::shared_ptr<GatewayProcess> gateway,
                     services.gateways->FindOrStart(services.fleet.options(), endpoint));
    auto link = control::ControlSocket::CreatePair();
    if (!link.ok()) return Error(kNoCapacity, link.status().message());
    ASSIGN_OR_RETURN(const auto answer, gateway->AddRoute(command, link->second.get()));
    if (!answer) {
      ++ended;
    } else if (answer->added()) {
      return std::move(link->first);
    } else if (answer->taken() && SteadyNow() < deadline) {
      std::this_thread::sleep_for(kTakenKeyPause);
    } else {
      return control::FromFailure(answer->failure());
    }
  }
  return Error(kInternal, absl::StrCat("the gateway of ", endpoint.origin(), " keeps dying"));
}

}  // namespace transcoded::jobs

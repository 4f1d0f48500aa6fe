#include "server/daemon/jobs/gateway_process.h"

#include <sys/socket.h>

#include <chrono>
#include <utility>

#include "base/status_macros.h"
#include "base/thread.h"
#include "server/common/system/log.h"
#include "server/daemon/fleet/worker_process.h"

namespace transcoded::jobs {
namespace {

constexpr Seconds kGatewayTick = 0.25;
constexpr Seconds kGatewayExitGrace = 2;
// Longer than the grace, and than the Reaper waits.
constexpr auto kGatewayReapTime = std::chrono::seconds(15);

}  // namespace

GatewayProcess::GatewayProcess(const fleet::FleetOptions& options, std::string origin)
    : options_(options), origin_(std::move(origin)) {}

absl::StatusOr<std::unique_ptr<GatewayProcess>> GatewayProcess::Start(
    const fleet::FleetOptions& options, std::string origin) {
  std::unique_ptr<GatewayProcess> process(new GatewayProcess(options, std::move(origin)));
  std::future<absl::Status> spawned = process->spawned_.get_future();
  ASSIGN_OR_RETURN(
      process->thread_,
      StartThread([self = process.get()](const std::stop_token& stop) { self->Run(stop); }));
  if (const absl::Status status = spawned.get(); !status.ok()) {
    return Error(kNoCapacity, status.message());
  }
  return process;
}

absl::StatusOr<std::optional<transcode::worker::RouteAnswer>> GatewayProcess::AddRoute(
    const transcode::worker::AddRoute& command, int link) const {
  auto ends = control::ControlSocket::CreatePair();
  if (!ends.ok()) return Error(kNoCapacity, ends.status().message());
  const absl::Duration patience = absl::Seconds(options_.start_timeout + options_.hang_timeout);
  absl::Status status = socket_->Send(command, {link, ends->second.get()}, patience);
  ends->second.Reset();
  transcode::worker::RouteAnswer answer;
  if (status.ok()) {
    status = control::ControlSocket(std::move(ends->first)).Receive(answer, patience).status();
  }
  if (status.ok()) return answer;
  if (absl::IsUnavailable(status) &&
      ended_.wait_for(kGatewayReapTime) == std::future_status::ready) {
    return std::nullopt;
  }
  return Error(kNoCapacity,
               absl::StrCat("cannot reach the gateway of ", origin_, ": ", status.message()));
}

bool GatewayProcess::HasEnded() const {
  return ended_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

void GatewayProcess::Run(const std::stop_token& stop) {
  absl::StatusOr<fleet::SpawnedWorker> spawned =
      fleet::SpawnWorker(options_.worker_program, fleet::WorkerRole::kGateway);
  if (spawned.ok()) socket_.emplace(std::move(spawned->socket));
  spawned_.set_value(spawned.status());
  if (spawned.ok()) {
    const bool exits = Watch(stop);
    fleet::Reaper().Add(spawned->pid, exits ? kGatewayExitGrace : 0);
  }
  reaped_.set_value();
}

bool GatewayProcess::Watch(const std::stop_token& stop) const {
  // The gateway takes this as the order to exit, and the wait below ends at once.
  const std::stop_callback hang_up(stop, [this] { shutdown(socket_->fd(), SHUT_RDWR); });
  // Counted in ticks, so that time in which the daemon itself stood still does not count.
  for (Seconds patience = options_.start_timeout; patience > 0;) {
    transcode::worker::GatewayEvent event;
    const absl::Status status = socket_->Receive(event, absl::Seconds(kGatewayTick)).status();
    if (absl::IsDeadlineExceeded(status)) {
      patience -= kGatewayTick;
      continue;
    }
    if (!status.ok()) return absl::IsUnavailable(status);
    patience = options_.hang_timeout + 2 * kGatewayTick;
    if (!event.has_refusal()) continue;
    const transcode::worker::RefusedSender& refusal = event.refusal();
    Log(LogLevel::kWarning, origin_, " refused a sender at ", refusal.address(), ": ",
        refusal.why(),
        refusal.unreported() > 0
            ? absl::StrCat(" (and ", refusal.unreported(), " more since the last such line)")
            : "");
  }
  Log(LogLevel::kWarning, "the gateway of ", origin_, " hung, and is killed");
  return false;
}

}  // namespace transcoded::jobs

#include "server/daemon/jobs/channel_process.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "server/daemon/fleet/fleet.h"

namespace transcoded::jobs {
namespace {

namespace wire = transcode::worker;

constexpr Seconds kExitGrace = 5;

std::atomic<int> open_channels = 0;

}  // namespace

ChannelProcess::ChannelProcess(const fleet::FleetOptions& options, bool counted)
    : options_(options), counted_(counted), last_check_(SteadyNow()) {
  if (counted_) ++open_channels;
  memory_.Poll(last_check_);
}

absl::StatusOr<std::unique_ptr<ChannelProcess>> ChannelProcess::Start(const Services& services,
                                                                      bool counted) {
  std::unique_ptr<ChannelProcess> process(new ChannelProcess(services.fleet.options(), counted));
  if (counted && open_channels > services.limits.max_channels) {
    return Error(kNoCapacity, absl::StrCat("the daemon already has ", services.limits.max_channels,
                                           " live channels (--max-channels)"));
  }
  absl::StatusOr<fleet::SpawnedWorker> spawned =
      fleet::SpawnWorker(services.fleet.options().worker_program, fleet::WorkerRole::kChannel);
  if (!spawned.ok()) return Error(kNoCapacity, spawned.status().message());
  process->pid_ = spawned->pid;
  process->socket_.emplace(std::move(spawned->socket));
  return process;
}

ChannelProcess::~ChannelProcess() {
  socket_.reset();
  if (pid_ != 0) fleet::Reaper().Add(pid_, done_ ? kExitGrace : 0);
  if (counted_) --open_channels;
}

absl::Status ChannelProcess::Send(const wire::ChannelCommand& command,
                                  absl::Span<const int> descriptors) {
  const absl::Status status = socket_->Send(command, descriptors);
  if (status.ok() || absl::IsUnavailable(status)) return absl::OkStatus();
  return Error(kInternal, absl::StrCat("cannot reach the live channel: ", status.message()));
}

absl::StatusOr<std::optional<wire::ChannelEvent>> ChannelProcess::Receive(Seconds patience) {
  wire::ChannelEvent event;
  const absl::Status status = socket_->Receive(event, absl::Seconds(patience)).status();
  if (absl::IsDeadlineExceeded(status)) return std::nullopt;
  if (absl::IsUnavailable(status)) {
    if (memory_.ExplainsDeath(SteadyNow()))
      return Error(kNoCapacity, "the live channel was killed because the host ran out of memory");
    return Error(kInputKillsWorker, "the process that read the live input died");
  }
  RETURN_IF_ERROR(status);
  done_ = event.has_done();
  if (!event.has_statistics() ||
      std::exchange(steps_, event.statistics().steps()) != event.statistics().steps()) {
    silence_ = 0;
  }
  return event;
}

std::optional<wire::Done> ChannelProcess::SendAndAwaitDone(const wire::ChannelCommand& command,
                                                           Seconds patience) {
  if (!Send(command).ok()) return std::nullopt;
  for (const Seconds end = SteadyNow() + patience; SteadyNow() < end;) {
    const absl::StatusOr<std::optional<wire::ChannelEvent>> received = Receive(end - SteadyNow());
    if (!received.ok()) break;
    if (const std::optional<wire::ChannelEvent>& event = *received; event && event->has_done())
      return event->done();
  }
  return std::nullopt;
}

absl::Status ChannelProcess::CheckAlive(Seconds allowance) {
  // Time in which the daemon itself stood still, or waited for its client, does not count.
  constexpr Seconds kLongestStep = 1;
  const Seconds now = SteadyNow();
  memory_.Poll(now);
  silence_ += std::min(now - std::exchange(last_check_, now), kLongestStep);
  if (silence_ <= (steps_ ? options_.hang_timeout + allowance : options_.start_timeout)) {
    return absl::OkStatus();
  }
  return Error(kInputKillsWorker, absl::StrCat("the process that read the live input hung (",
                                               steps_ ? "--hang-timeout" : "--start-timeout", ")"));
}

}  // namespace transcoded::jobs

#include "server/daemon/queue/job_runner.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "server/common/system/log.h"
#include "server/daemon/jobs/call_threads.h"
#include "server/daemon/queue/job_folders.h"
#include "server/daemon/queue/node_name.h"
#include "server/daemon/store/job_store.h"

namespace transcoded::queue {
namespace {

// New jobs are announced, so this is only for announcements that are lost.
constexpr Seconds kIdlePoll = 2;
// Nothing announces that a device has room.
constexpr Seconds kBusyPoll = 0.25;
constexpr Seconds kProgressInterval = 1;
constexpr Seconds kSweepInterval = 60;

}  // namespace

JobRunner::JobRunner(const QueueContext& context)
    : context_(context),
      node_(NodeName()),
      term_(static_cast<int64_t>(context.options.lease * 1000)) {}

void JobRunner::Start() {
  if (context_.options.max_running > 0) claiming_.Start([this] { return ClaimJobs(); });
  leasing_.Start([this] { return KeepLeases(); });
  tidying_.Start([this] { return Tidy(); });
}

void JobRunner::OnJobEnded(const std::string& id) {
  for (const auto& attempt : Snapshot()) {
    if (attempt->lease().id == id) attempt->LoseLease();
  }
  claiming_.Wake();  // Its owner may have been at a limit.
}

// Claims at most one job, since each changes the room that is left.
Seconds JobRunner::ClaimJobs() {
  if (context_.threads.refusing()) return kIdlePoll;
  std::vector<ClaimedJob> running;
  for (const auto& attempt : Snapshot()) running.push_back(attempt->Describe());
  const Admission admission(context_.services.fleet, context_.options, !context_.store.shared(),
                            std::move(running));
  if (admission.IsFull()) return kBusyPoll;
  // KeepLeases reports a database that is away.
  auto lanes = context_.store.ListLanes().value_or(std::vector<store::LaneHead>());
  admission.Sort(lanes, turns_);
  for (const store::LaneHead& lane : lanes) {
    if (!admission.Admits(lane)) continue;
    const absl::StatusOr<bool> claimed = ClaimFrom(lane);
    if (!claimed.ok()) {
      Log(LogLevel::kWarning, "cannot take a job: ", claimed.status().message());
      return kIdlePoll;
    }
    if (!*claimed) continue;
    turns_.Take(lane.owner);
    return 0;
  }
  return lanes.empty() ? kIdlePoll : kBusyPoll;
}

absl::StatusOr<bool> JobRunner::ClaimFrom(const store::LaneHead& lane) {
  ASSIGN_OR_RETURN(const std::shared_ptr<system::Waker> waker, system::Waker::Create());
  ASSIGN_OR_RETURN(std::optional<store::JobRecord> record,
                   context_.store.Claim(lane, node_, term_, context_.options.limit_of(lane.owner)));
  if (!record) return false;
  const auto attempt = std::make_shared<JobAttempt>(context_, lane, *std::move(record), waker,
                                                    [this] { claiming_.Wake(); });
  MutexLock lock(mutex_);
  absl::Status launched = context_.threads.LaunchUncounted(waker, [this, attempt] {
    attempt->Run();
    const MutexLock ending(mutex_);
    attempts_.remove(attempt);
    claiming_.Wake();
  });
  if (launched.ok()) {
    attempts_.push_back(attempt);
    return true;
  }
  lock.Unlock();
  launched.Update(context_.store.HandBack(attempt->lease()).status());
  return launched;
}

Seconds JobRunner::KeepLeases() {
  // This node's own leases come first, in case it is the one that was paused.
  absl::Status status = RenewLeases();
  if (status.ok()) status = context_.store.ResumePostponed().status();
  if (status.ok() && SteadyNow() >= judge_leases_from_) {
    const absl::StatusOr<int> lapsed = context_.store.RequeueLapsed();
    if (lapsed.value_or(0) > 0) {
      Log(LogLevel::kWarning, "queued ", *lapsed, " jobs again whose leases had run out");
    }
    status = lapsed.status();
  }
  // No node could renew meanwhile, so each is given a whole term to come back.
  if (!status.ok()) judge_leases_from_ = SteadyNow() + context_.options.lease;
  if (const bool away = !status.ok(); std::exchange(database_away_, away) != away) {
    Log(status.ok() ? LogLevel::kInfo : LogLevel::kError,
        status.ok() ? "the job database answers again" : status.message());
  }
  return std::min(kProgressInterval, context_.options.lease / 4);
}

absl::Status JobRunner::RenewLeases() {
  const Attempts attempts = Snapshot();
  if (attempts.empty()) return absl::OkStatus();
  std::vector<std::pair<store::JobLease, std::string>> leases;
  for (const auto& attempt : attempts) leases.emplace_back(attempt->lease(), attempt->Progress());
  ASSIGN_OR_RETURN(const std::vector<bool> held, context_.store.Renew(leases, term_));
  auto is_held = held.begin();
  for (const auto& attempt : attempts) {
    if (!*is_held++) attempt->LoseLease();
  }
  return absl::OkStatus();
}

// Apart from the leases, which a slow file system must not hold up.
Seconds JobRunner::Tidy() {
  if (SteadyNow() >= next_sweep_) {
    next_sweep_ = SteadyNow() + kSweepInterval;
    const absl::Status status = context_.folders.Sweep(
        [this](const std::string& id) { return IsJobOver(context_.store, id); });
    if (!status.ok()) Log(LogLevel::kWarning, "left over from a job: ", status.message());
  }
  return context_.store.DeleteExpired().value_or(0) > 0 ? kBusyPoll : kIdlePoll;
}

JobRunner::Attempts JobRunner::Snapshot() const {
  const MutexLock lock(mutex_);
  return attempts_;
}

}  // namespace transcoded::queue

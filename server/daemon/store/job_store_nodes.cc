// What nodes ask of the store: claims, leases, upkeep and webhooks.
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/daemon/store/job_rows.h"
#include "server/daemon/store/job_store.h"

namespace transcoded::store {
namespace {

constexpr char kWhileHeld[] = " WHERE id = $1 AND attempt = $2 AND +state = 2";
constexpr char kRequeue[] = "UPDATE jobs SET state = 1, lease_until = NULL, progress = NULL";

// It hops from each lane to the next in the index.
constexpr char kLaneHeads[] = R"(
WITH RECURSIVE lanes (name) AS (
  SELECT (SELECT lane FROM jobs WHERE lane IS NOT NULL ORDER BY lane LIMIT 1)
  UNION ALL
  SELECT (SELECT lane FROM jobs WHERE lane > name ORDER BY lane LIMIT 1)
  FROM lanes WHERE name IS NOT NULL)
SELECT lane, owner, needs, priority, {now} - created_at FROM lanes CROSS JOIN jobs
WHERE id = (SELECT id FROM jobs WHERE lane = name ORDER BY priority DESC, seq LIMIT 1)
  AND (SELECT paused FROM queue_state) = 0
ORDER BY priority DESC, seq)";

// Upkeep changes a bounded number of rows, and never waits for another node's.
std::string InBatch(const char* condition) {
  return absl::StrCat(" WHERE id IN (SELECT id FROM jobs WHERE ", condition,
                      " LIMIT 1000 {skip_locked})");
}

absl::StatusOr<bool> WasHeld(const absl::StatusOr<int>& changed) {
  RETURN_IF_ERROR(changed.status());
  return *changed > 0;
}

}  // namespace

absl::StatusOr<std::vector<LaneHead>> JobStore::ListLanes() {
  ASSIGN_OR_RETURN(const SqlRows rows, database_->Query(kLaneHeads, {}));
  std::vector<LaneHead> lanes;
  for (const SqlRow& row : rows) {
    lanes.push_back({row[0].bytes, row[1].bytes, row[2].bytes, static_cast<int>(row[3].number),
                     Millis(row[4].number), row[0].bytes.starts_with('!')});
  }
  return lanes;
}

absl::StatusOr<std::optional<JobRecord>> JobStore::Claim(const LaneHead& lane,
                                                         const std::string& node, Millis term,
                                                         int owner_limit) {
  std::optional<JobRecord> record;
  const auto claim = [&](SqlSession& session) {
    ASSIGN_OR_RETURN(
        record,
        FirstJob(session.Query(
            absl::StrCat("UPDATE jobs SET state = 2, attempt = attempt + 1, node = $2,"
                         " lease_until = {now} + $3, started_at = coalesce(started_at, {now})"
                         " WHERE id = (SELECT id FROM jobs WHERE lane = $1"
                         " AND (SELECT paused FROM queue_state) = 0"
                         " ORDER BY priority DESC, seq LIMIT 1 {skip_locked}) RETURNING",
                         kJobColumns, ", checkpoint"),
            {lane.lane, node, term.count()})));
    return absl::OkStatus();
  };
  const auto claim_within_limit = [&](SqlSession& session) {
    ASSIGN_OR_RETURN(
        const SqlRows running,
        session.Query("SELECT count(*) FROM jobs WHERE owner = $1 AND state = 2", {lane.owner}));
    return running[0][0].number < owner_limit ? claim(session) : absl::OkStatus();
  };
  RETURN_IF_ERROR(owner_limit == 0
                      ? claim(*database_)
                      : database_->Transact("owner " + lane.owner, claim_within_limit));
  return record;
}

absl::StatusOr<std::vector<bool>> JobStore::Renew(
    const std::vector<std::pair<JobLease, std::string>>& leases, Millis term) {
  const std::string sql = absl::StrCat("UPDATE jobs SET lease_until = {now} + $3, progress = $4",
                                       kWhileHeld, " RETURNING seq");
  std::vector<bool> held;
  RETURN_IF_ERROR(database_->Transact("", [&](SqlSession& session) {
    for (const auto& [lease, progress] : leases) {
      ASSIGN_OR_RETURN(const SqlRows rows, session.Query(sql, {lease.id, lease.attempt,
                                                               term.count(), SqlBlob{progress}}));
      held.push_back(!rows.empty());
    }
    return absl::OkStatus();
  }));
  return held;
}

absl::StatusOr<bool> JobStore::SaveCheckpoint(const JobLease& lease, const std::string& checkpoint,
                                              int finished_tasks, bool publishing) {
  return WasHeld(
      Change(absl::StrCat("UPDATE jobs SET checkpoint = $3, publishing = $5,"
                          " lost_leases = CASE WHEN $4 > most_pieces THEN 0 ELSE lost_leases END,"
                          " failures = CASE WHEN $4 > most_pieces THEN 0 ELSE failures END,"
                          " most_pieces = CASE WHEN $4 > most_pieces THEN $4 ELSE most_pieces END",
                          kWhileHeld),
             {lease.id, lease.attempt, SqlBlob{checkpoint}, finished_tasks, publishing ? 1 : 0},
             std::nullopt));
}

absl::StatusOr<bool> JobStore::Finish(const JobLease& lease, JobState state,
                                      const std::string& outcome) {
  return WasHeld(
      Change(absl::StrCat("UPDATE jobs SET state = $3, outcome = $4,", kJobEnding, kWhileHeld),
             {lease.id, lease.attempt, static_cast<int>(state), SqlBlob{outcome}}, lease.id));
}

absl::StatusOr<bool> JobStore::HandBack(const JobLease& lease) {
  return WasHeld(Change(absl::StrCat(kRequeue, kWhileHeld), {lease.id, lease.attempt}, ""));
}

absl::StatusOr<bool> JobStore::Postpone(const JobLease& lease, Millis pause,
                                        const std::string& outcome) {
  return WasHeld(Change(
      absl::StrCat(kRequeue, ", retry_at = {now} + $3, outcome = $4, failures = failures + 1",
                   kWhileHeld),
      {lease.id, lease.attempt, pause.count(), SqlBlob{outcome}}, std::nullopt));
}

absl::StatusOr<int> JobStore::RequeueLapsed(Millis horizon) {
  return Change(absl::StrCat(kRequeue, ", lost_leases = lost_leases + 1",
                             InBatch("state = 2 AND lease_until <= {now} + $1")),
                {horizon.count()}, "");
}

absl::StatusOr<int> JobStore::ResumePostponed() {
  return Change("UPDATE jobs SET retry_at = NULL" + InBatch("retry_at <= {now}"), {}, "");
}

absl::StatusOr<int> JobStore::DeleteExpired() {
  return Change("DELETE FROM jobs" + InBatch("expires_at <= {now} AND webhook_at IS NULL"), {},
                std::nullopt);
}

absl::StatusOr<std::optional<JobRecord>> JobStore::ClaimWebhook(Millis term) {
  return FirstJob(database_->Query(
      absl::StrCat("UPDATE jobs SET webhook_at = {now} + $1, webhook_tries = webhook_tries + 1"
                   " WHERE id = (SELECT id FROM jobs WHERE webhook_at <= {now}"
                   " ORDER BY webhook_at LIMIT 1 {skip_locked}) RETURNING",
                   kJobColumns),
      {term.count()}));
}

absl::Status JobStore::SettleWebhook(const JobRecord& job, WebhookState state,
                                     const std::string& error, Millis pause) {
  return Change(
             "UPDATE jobs SET webhook_state = $3, webhook_error = $4,"
             " webhook_at = CASE WHEN $3 = 1 THEN {now} + $5 END"
             " WHERE id = $1 AND webhook_tries = $2 AND retries = $6",
             {job.id, job.webhook_tries, static_cast<int>(state), SqlBlob{error}, pause.count(),
              job.retries},
             std::nullopt)
      .status();
}

}  // namespace transcoded::store

// What clients ask of the store. job_store_nodes.cc has the rest.
#include "server/daemon/store/job_store.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "server/daemon/store/job_rows.h"
#include "server/daemon/store/schema.h"

namespace transcoded::store {
namespace {

absl::StatusOr<std::optional<JobRecord>> Insert(SqlSession& session, const NewJob& job) {
  ASSIGN_OR_RETURN(
      std::optional<JobRecord> record,
      FirstJob(session.Query(
          absl::StrCat("INSERT INTO jobs (id, owner, request_id, request, priority, needs,"
                       " retention, webhook_state, created_at)"
                       " VALUES ($1, $2, nullif($3, ''), $4, $5, $6, $7, $8, {now})"
                       " ON CONFLICT (owner, request_id) WHERE request_id IS NOT NULL DO NOTHING"
                       " RETURNING",
                       kJobColumns),
          {job.id, job.owner, job.request_id, SqlBlob{job.request}, job.priority, job.needs,
           job.retention.count(), job.has_webhook ? 1 : 0})));
  if (!record) return record;
  for (const std::string& label : job.labels) {
    RETURN_IF_ERROR(session
                        .Query("INSERT INTO job_labels (id, label, owner, state, seq)"
                               " VALUES ($1, $2, $3, 1, $4)",
                               {job.id, label, job.owner, record->seq})
                        .status());
  }
  return record;
}

// Each state's newest jobs come straight from an index, and the page is the newest of those.
std::string ListingSql(const JobFilter& filter, SqlParameters& parameters) {
  const auto bind = [&](const SqlParameter& value) {
    parameters.push_back(value);
    return absl::StrCat("$", parameters.size());
  };
  const std::string newest = " ORDER BY seq DESC LIMIT " + bind(filter.limit);
  std::string scan =
      absl::StrCat("SELECT id, seq FROM ", filter.labels.empty() ? "jobs" : "job_labels",
                   " AS scanned WHERE seq < ", bind(filter.before_seq));
  if (filter.owner) scan += " AND owner = " + bind(*filter.owner);
  for (size_t i = 0; i < filter.labels.size(); ++i) {
    const std::string has_label = "label = " + bind(filter.labels[i]);
    scan += i == 0 ? " AND " + has_label
                   : " AND EXISTS (SELECT 1 FROM job_labels WHERE id = scanned.id AND " +
                         has_label + ")";
  }
  std::vector<std::string> scans;
  for (int state = 1; state <= static_cast<int>(JobState::kCancelledByClient); ++state) {
    if (!filter.states.empty() &&
        std::count(filter.states.begin(), filter.states.end(), JobState{state}) == 0) {
      continue;
    }
    scans.push_back(absl::StrCat("SELECT id, seq FROM (", scan, " AND state = ", bind(state),
                                 newest, ") AS one_state"));
  }
  return absl::StrCat("SELECT", kJobColumns, "FROM jobs WHERE id IN (SELECT id FROM (",
                      absl::StrJoin(scans, " UNION ALL "), ") AS all_states", newest,
                      ") ORDER BY +seq DESC");
}

absl::Status QueueFull(int64_t max_queued) {
  return Error(kNoCapacity,
               absl::StrCat("the queue is full at ", max_queued, " jobs (--max-queued-jobs)"));
}

std::string CancelSql(const char* condition) {
  return absl::StrCat("UPDATE jobs SET state = 5, outcome = $2,", kJobEnding, "WHERE id = $1 AND ",
                      condition);
}

}  // namespace

JobRecord ToJobRecord(SqlRow row) {
  auto next = row.begin();
  const auto number = [&] { return next++->number; };
  const auto small = [&] { return static_cast<int>(number()); };
  const auto bytes = [&] { return std::move(next++->bytes); };
  return {.seq = number(),
          .id = bytes(),
          .owner = bytes(),
          .request = bytes(),
          .state = JobState{small()},
          .attempt = small(),
          .node = bytes(),
          .lost_leases = small(),
          .failures = small(),
          .progress = bytes(),
          .outcome = bytes(),
          .retention = Millis(number()),
          .created_at = Millis(number()),
          .started_at = Millis(number()),
          .ended_at = Millis(number()),
          .webhook = WebhookState{small()},
          .webhook_tries = small(),
          .webhook_error = bytes(),
          .retries = small(),
          .checkpoint = next == row.end() ? "" : bytes()};
}

absl::StatusOr<std::optional<JobRecord>> FirstJob(absl::StatusOr<SqlRows> rows) {
  RETURN_IF_ERROR(rows.status());
  if (rows->empty()) return std::nullopt;
  return ToJobRecord(std::move(rows->front()));
}

absl::StatusOr<std::unique_ptr<JobStore>> JobStore::Open(std::unique_ptr<Database> database) {
  RETURN_IF_ERROR(Migrate(*database));
  return std::make_unique<JobStore>(std::move(database));
}

absl::Status JobStore::CheckWritable() {
  // No real job's id has a space. The lock keeps nodes from each other's row.
  const NewJob job{.id = "write check", .labels = {"write=check"}};
  return database_->Transact(job.id, [&](SqlSession& session) {
    RETURN_IF_ERROR(Insert(session, job).status());
    return session.Query("DELETE FROM jobs WHERE id = $1", {job.id}).status();
  });
}

absl::StatusOr<JobRecord> JobStore::Submit(const NewJob& job, int64_t max_queued) {
  // Submissions at the same moment can pass the limit together, which spares them a common lock.
  ASSIGN_OR_RETURN(const JobCounts counts, Count());
  const bool full = counts.queued >= max_queued;
  std::optional<JobRecord> record;
  if (!full) {
    RETURN_IF_ERROR(database_->Transact("", [&](SqlSession& session) {
      ASSIGN_OR_RETURN(record, Insert(session, job));
      return absl::OkStatus();
    }));
  }
  if (record) {
    database_->Announce("");
  } else {
    ASSIGN_OR_RETURN(record, FindByRequestId(job.owner, job.request_id));
  }
  if (record) return *std::move(record);
  if (full) return QueueFull(max_queued);
  return Error(kNoCapacity, "the job with that request id has just been deleted; try again");
}

absl::StatusOr<std::optional<JobRecord>> JobStore::FindByRequestId(const std::string& owner,
                                                                   const std::string& request_id) {
  if (request_id.empty()) return std::nullopt;
  return FirstJob(database_->Query(
      absl::StrCat("SELECT", kJobColumns, "FROM jobs WHERE owner = $1 AND request_id = $2"),
      {owner, request_id}));
}

absl::StatusOr<JobRecord> JobStore::Get(const std::string& id) {
  ASSIGN_OR_RETURN(std::optional<JobRecord> record,
                   FirstJob(database_->Query(
                       absl::StrCat("SELECT", kJobColumns, "FROM jobs WHERE id = $1"), {id})));
  if (!record) return NoSuchJob(id);
  return *std::move(record);
}

absl::StatusOr<std::vector<JobRecord>> JobStore::List(const JobFilter& filter) {
  SqlParameters parameters;
  const std::string sql = ListingSql(filter, parameters);
  ASSIGN_OR_RETURN(SqlRows rows, database_->Query(sql, parameters));
  std::vector<JobRecord> records;
  for (SqlRow& row : rows) records.push_back(ToJobRecord(std::move(row)));
  return records;
}

absl::StatusOr<JobCounts> JobStore::Count() {
  ASSIGN_OR_RETURN(
      const SqlRows rows,
      database_->Query("SELECT CAST(sum(queued) AS BIGINT), CAST(sum(running) AS BIGINT),"
                       " (SELECT paused FROM queue_state) FROM job_counts",
                       {}));
  return JobCounts{rows[0][0].number, rows[0][1].number, rows[0][2].number != 0};
}

absl::StatusOr<JobRecord> JobStore::Cancel(const std::string& id, const std::string& outcome) {
  // Cancelling is how a user frees a full disk.
  absl::Status status;
  do {
    status =
        Change(CancelSql("+state <= 2 AND publishing = 0"), {id, SqlBlob{outcome}}, id).status();
  } while (Is(status, kDiskFull) && database_->SpendReserve());
  RETURN_IF_ERROR(status);
  return Get(id);
}

absl::StatusOr<std::vector<bool>> JobStore::CancelUnstarted(const std::vector<JobRecord>& jobs,
                                                            const std::string& outcome) {
  // No node's transaction locks such rows, so this cannot deadlock with one.
  const std::string sql = CancelSql("+state = 1 AND attempt = 0 RETURNING seq");
  std::vector<bool> cancelled;
  RETURN_IF_ERROR(database_->Transact("cancel", [&](SqlSession& session) {
    for (const JobRecord& job : jobs) {
      ASSIGN_OR_RETURN(const SqlRows rows, session.Query(sql, {job.id, SqlBlob{outcome}}));
      cancelled.push_back(!rows.empty());
    }
    return absl::OkStatus();
  }));
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (cancelled[i]) database_->Announce(jobs[i].id);
  }
  return cancelled;
}

absl::StatusOr<JobRecord> JobStore::Retry(const std::string& id, int64_t max_queued,
                                          Millis settling) {
  ASSIGN_OR_RETURN(const JobCounts counts, Count());
  if (counts.queued >= max_queued) return QueueFull(max_queued);
  // `attempt` goes on rising, so that the leases of earlier runs stay void.
  ASSIGN_OR_RETURN(
      std::optional<JobRecord> record,
      FirstJob(database_->Query(
          absl::StrCat(
              "UPDATE jobs SET state = 1, retries = retries + 1, outcome = NULL, failures = 0,"
              " lost_leases = 0, most_pieces = 0, started_at = NULL, ended_at = NULL,"
              " retry_at = CASE WHEN attempt > 0 AND ended_at + $2 > {now} THEN ended_at + $2 END,"
              " expires_at = NULL, webhook_state = CASE WHEN webhook_state = 0 THEN 0 ELSE 1 END,"
              " webhook_at = NULL, webhook_tries = 0, webhook_error = NULL"
              " WHERE id = $1 AND +state > 3 RETURNING",
              kJobColumns),
          {id, settling.count()})));
  if (record) {
    database_->Announce("");
    return *std::move(record);
  }
  ASSIGN_OR_RETURN(const JobRecord unchanged, Get(id));
  RETURN_IF_ERROR(CheckRetryable(unchanged));
  return Error(kJobUnfinished, absl::StrCat("job ", id, " has only just ended; try again"));
}

absl::StatusOr<bool> JobStore::IsPaused() {
  ASSIGN_OR_RETURN(const SqlRows rows, database_->Query("SELECT paused FROM queue_state", {}));
  return !rows.empty() && rows[0][0].number != 0;
}

absl::Status JobStore::SetPaused(bool paused) {
  // A pause keeps jobs from failing on a full disk.
  absl::Status status;
  do {
    status = database_->Query("UPDATE queue_state SET paused = $1", {paused ? 1 : 0}).status();
  } while (Is(status, kDiskFull) && database_->SpendReserve());
  if (status.ok() && !paused) database_->Announce("");
  return status;
}

absl::Status JobStore::Delete(const std::string& id) {
  ASSIGN_OR_RETURN(const int deleted,
                   Change("DELETE FROM jobs WHERE id = $1 AND +state > 2", {id}, std::nullopt));
  if (deleted > 0) return absl::OkStatus();
  RETURN_IF_ERROR(Get(id).status());
  return Error(kJobUnfinished, absl::StrCat("job ", id, " has not ended; cancel it first"));
}

absl::StatusOr<int> JobStore::Change(const std::string& sql, const SqlParameters& parameters,
                                     const std::optional<std::string>& news) {
  ASSIGN_OR_RETURN(const SqlRows rows, database_->Query(sql + " RETURNING seq", parameters));
  if (news && !rows.empty()) database_->Announce(*news);
  return static_cast<int>(rows.size());
}

absl::Status NoSuchJob(const std::string& id) {
  return Error(kJobNotFound, absl::StrCat("there is no job '", id, "'"));
}

absl::Status CheckRetryable(const JobRecord& job) {
  if (job.state == JobState::kSucceeded) {
    return Error(kJobSucceeded, absl::StrCat("job ", job.id, " has succeeded; submit a new one"));
  }
  if (HasEnded(job.state)) return absl::OkStatus();
  return Error(kJobUnfinished, absl::StrCat("job ", job.id, " has not ended"));
}

}  // namespace transcoded::store

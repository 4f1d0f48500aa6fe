#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "server/daemon/store/database.h"
#include "server/daemon/store/job_record.h"

namespace transcoded::store {

// The durable jobs of one daemon or of a cluster. Every change is on disk when its call returns,
// and no call's cost grows with the number of jobs stored. Thread-safe.
//
// It announces an empty text when a job can be claimed, and a job's id when that job has ended.
class JobStore {
 public:
  // Migrates the database.
  static absl::StatusOr<std::unique_ptr<JobStore>> Open(std::unique_ptr<Database> database);

  explicit JobStore(std::unique_ptr<Database> database) : database_(std::move(database)) {}

  Database& database() const { return *database_; }

  // Whether other daemons may be using it.
  bool shared() const { return database_->dialect() == Database::Dialect::kPostgres; }

  // Stores a job and takes it back before anyone can see it. A database that is full or read-only
  // still answers every read.
  absl::Status CheckWritable();

  // For clients.

  // Returns the owner's earlier job with the same request id, if there is one, and stores nothing.
  absl::StatusOr<JobRecord> Submit(const NewJob& job, int64_t max_queued);
  absl::StatusOr<std::optional<JobRecord>> FindByRequestId(const std::string& owner,
                                                           const std::string& request_id);
  absl::StatusOr<JobRecord> Get(const std::string& id);
  // Newest first. Only the first label has an index behind it.
  absl::StatusOr<std::vector<JobRecord>> List(const JobFilter& filter);
  absl::StatusOr<JobCounts> Count();
  // Leaves a job that has ended or is publishing as it is.
  absl::StatusOr<JobRecord> Cancel(const std::string& id, const std::string& outcome);
  // Cancels, in one transaction, those that no node has ever taken. Returns whether each was one.
  absl::StatusOr<std::vector<bool>> CancelUnstarted(const std::vector<JobRecord>& jobs,
                                                    const std::string& outcome);
  // Queues a job that has failed or was cancelled, with no mark against it. It cannot be claimed
  // until `settling` after its end, if a node has ever had it.
  absl::StatusOr<JobRecord> Retry(const std::string& id, int64_t max_queued, Millis settling);
  absl::StatusOr<bool> IsPaused();
  absl::Status SetPaused(bool paused);
  absl::Status Delete(const std::string& id);

  // For nodes. A call that takes a lease returns whether it was still held, and changes nothing if
  // not. A lease that has run out is held until RequeueLapsed sees it.

  // In the order in which they should run. While the queue is paused, it seems empty.
  absl::StatusOr<std::vector<LaneHead>> ListLanes();
  // Unset when the lane is empty, or its owner has `owner_limit` jobs running. Zero is no limit.
  absl::StatusOr<std::optional<JobRecord>> Claim(const LaneHead& lane, const std::string& node,
                                                 Millis term, int owner_limit);
  // Each lease comes with its job's progress.
  absl::StatusOr<std::vector<bool>> Renew(
      const std::vector<std::pair<JobLease, std::string>>& leases, Millis term);
  // `finished_tasks` measures how far the job has come. While `publishing`, it cannot be cancelled.
  absl::StatusOr<bool> SaveCheckpoint(const JobLease& lease, const std::string& checkpoint,
                                      int finished_tasks, bool publishing);
  absl::StatusOr<bool> Finish(const JobLease& lease, JobState state, const std::string& outcome);
  // Queues the job again, with no mark against it.
  absl::StatusOr<bool> HandBack(const JobLease& lease);
  // Queues the job again after `pause`, and counts a failure.
  absl::StatusOr<bool> Postpone(const JobLease& lease, Millis pause, const std::string& outcome);

  // For any node, now and then. Each returns how many jobs it changed.

  // Queues the jobs whose leases run out within `horizon`, and counts a lost lease.
  absl::StatusOr<int> RequeueLapsed(Millis horizon = {});
  absl::StatusOr<int> ResumePostponed();
  // Forgets some of the jobs that are past their retention and owe no webhook.
  absl::StatusOr<int> DeleteExpired();

  // A job whose webhook is due, with the try counted. It is due again after `term`.
  absl::StatusOr<std::optional<JobRecord>> ClaimWebhook(Millis term);
  // `job` is as ClaimWebhook gave it. One that stays pending is due again after `pause`.
  absl::Status SettleWebhook(const JobRecord& job, WebhookState state, const std::string& error,
                             Millis pause);

 private:
  // Returns the number of rows, and announces `news` if there are any.
  absl::StatusOr<int> Change(const std::string& sql, const SqlParameters& parameters,
                             const std::optional<std::string>& news);

  std::unique_ptr<Database> database_;
};

absl::Status NoSuchJob(const std::string& id);

// Fails unless the job has failed or was cancelled.
absl::Status CheckRetryable(const JobRecord& job);

}  // namespace transcoded::store

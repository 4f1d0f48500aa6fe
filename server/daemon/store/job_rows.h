#pragma once

// The SQL that both halves of JobStore use. Where they write "+state", it is to keep the planner
// from that column's index.

#include <optional>

#include "absl/status/statusor.h"
#include "server/daemon/store/database.h"
#include "server/daemon/store/job_record.h"

namespace transcoded::store {

inline constexpr char kJobColumns[] =
    " seq, id, owner, request, state, attempt, node, lost_leases, failures, progress, outcome,"
    " retention, created_at, started_at, ended_at, webhook_state, webhook_tries, webhook_error,"
    " retries ";

// What every end of a job sets, beside the state and the outcome.
inline constexpr char kJobEnding[] =
    " ended_at = {now}, expires_at = {now} + retention, lease_until = NULL, retry_at = NULL,"
    " progress = NULL, checkpoint = NULL, publishing = 0,"
    " webhook_at = CASE WHEN webhook_state = 1 THEN {now} END ";

// Reads kJobColumns, and the checkpoint if it follows them.
JobRecord ToJobRecord(SqlRow row);

absl::StatusOr<std::optional<JobRecord>> FirstJob(absl::StatusOr<SqlRows> rows);

}  // namespace transcoded::store

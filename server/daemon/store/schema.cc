#include "server/daemon/store/schema.h"

#include <array>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/errors.h"
#include "base/status_macros.h"

namespace transcoded::store {
namespace {

// A statement for one of the databases, or for both.
struct SchemaStep {
  enum { kBoth, kSqlite, kPostgres } applies;
  const char* sql;
};

// A released version is never edited: the next one is appended to kVersions.
//
// Times are milliseconds on the database's clock, and states are those of transcode.v1.Job. No
// index holds a column that renewing a lease changes, so PostgreSQL can do that in place.
constexpr SchemaStep kVersion1[] = {
    {SchemaStep::kBoth, R"(CREATE TABLE jobs (
  {seq_and_id},
  owner {text} NOT NULL,
  request_id {text},
  request {blob} NOT NULL,
  priority BIGINT NOT NULL,
  needs {text} NOT NULL,
  retention BIGINT NOT NULL,
  state BIGINT NOT NULL DEFAULT 1,
  attempt BIGINT NOT NULL DEFAULT 0,
  node {text},
  lease_until BIGINT,
  retry_at BIGINT,
  lost_leases BIGINT NOT NULL DEFAULT 0,
  failures BIGINT NOT NULL DEFAULT 0,
  most_pieces BIGINT NOT NULL DEFAULT 0,
  publishing BIGINT NOT NULL DEFAULT 0,
  progress {blob},
  checkpoint {blob},
  outcome {blob},
  created_at BIGINT NOT NULL,
  started_at BIGINT,
  ended_at BIGINT,
  expires_at BIGINT,
  webhook_state BIGINT NOT NULL,
  webhook_at BIGINT,
  webhook_tries BIGINT NOT NULL DEFAULT 0,
  webhook_error {blob},
  lane {text} GENERATED ALWAYS AS (CASE WHEN state = 1 AND retry_at IS NULL THEN
    CASE WHEN lost_leases >= 2 THEN '!' ELSE '' END || needs || '/' || owner END) STORED
))"},
    {SchemaStep::kBoth,
     "CREATE UNIQUE INDEX jobs_by_request ON jobs (owner, request_id) "
     "WHERE request_id IS NOT NULL"},
    {SchemaStep::kBoth,
     "CREATE INDEX jobs_by_lane ON jobs (lane, priority DESC, seq) WHERE lane IS NOT NULL"},
    {SchemaStep::kBoth, "CREATE INDEX jobs_by_state ON jobs (state, seq)"},
    {SchemaStep::kBoth, "CREATE INDEX jobs_by_owner ON jobs (owner, state, seq)"},
    {SchemaStep::kBoth, "CREATE INDEX jobs_by_retry ON jobs (retry_at) WHERE retry_at IS NOT NULL"},
    {SchemaStep::kBoth,
     "CREATE INDEX jobs_by_expiry ON jobs (expires_at) "
     "WHERE expires_at IS NOT NULL AND webhook_at IS NULL"},
    {SchemaStep::kBoth,
     "CREATE INDEX jobs_by_webhook ON jobs (webhook_at) WHERE webhook_at IS NOT NULL"},

    // A label is NAME=VALUE. The job's columns are repeated so that one index serves a listing.
    {SchemaStep::kBoth, R"(CREATE TABLE job_labels (
  id {text} NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
  label {text} NOT NULL,
  owner {text} NOT NULL,
  state BIGINT NOT NULL,
  seq BIGINT NOT NULL,
  PRIMARY KEY (id, label)
))"},
    {SchemaStep::kBoth, "CREATE INDEX labels_by_state ON job_labels (label, state, seq)"},
    {SchemaStep::kBoth, "CREATE INDEX labels_by_owner ON job_labels (label, owner, state, seq)"},

    // The sum over the shards counts the jobs without reading them.
    {SchemaStep::kBoth,
     "CREATE TABLE job_counts (shard BIGINT PRIMARY KEY, queued BIGINT NOT NULL, "
     "running BIGINT NOT NULL)"},

    {SchemaStep::kSqlite, "INSERT INTO job_counts VALUES (0, 0, 0)"},
    {SchemaStep::kSqlite, R"(CREATE TRIGGER job_added AFTER INSERT ON jobs BEGIN
  UPDATE job_counts SET queued = queued + (new.state = 1), running = running + (new.state = 2);
END)"},
    {SchemaStep::kSqlite, R"(CREATE TRIGGER job_moved AFTER UPDATE OF state ON jobs BEGIN
  UPDATE job_labels SET state = new.state WHERE id = new.id;
  UPDATE job_counts SET queued = queued + (new.state = 1) - (old.state = 1),
                        running = running + (new.state = 2) - (old.state = 2);
END)"},
    {SchemaStep::kSqlite, R"(CREATE TRIGGER job_removed AFTER DELETE ON jobs BEGIN
  UPDATE job_counts SET queued = queued - (old.state = 1), running = running - (old.state = 2);
END)"},

    // Each connection has its shard, and locks it only as it commits, so that commits seldom wait
    // for each other and cannot deadlock.
    {SchemaStep::kPostgres, "INSERT INTO job_counts SELECT n, 0, 0 FROM generate_series(0, 63) n"},
    {SchemaStep::kPostgres, R"(CREATE FUNCTION job_changed() RETURNS trigger AS $$
DECLARE
  was BIGINT := coalesce(old.state, 0);
  becomes BIGINT := coalesce(new.state, 0);
BEGIN
  IF TG_OP = 'UPDATE' THEN
    UPDATE job_labels SET state = becomes WHERE id = new.id;
  END IF;
  UPDATE job_counts SET queued = queued + (becomes = 1)::int - (was = 1)::int,
                        running = running + (becomes = 2)::int - (was = 2)::int
    WHERE shard = pg_backend_pid() % 64 AND (was IN (1, 2) OR becomes IN (1, 2));
  RETURN NULL;
END $$ LANGUAGE plpgsql)"},
    {SchemaStep::kPostgres,
     "CREATE CONSTRAINT TRIGGER job_changed AFTER INSERT OR DELETE OR UPDATE OF state ON jobs "
     "INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION job_changed()"},
    // Claimed jobs leave dead entries at the front of the queue, however large the table is.
    {SchemaStep::kPostgres,
     "ALTER TABLE jobs SET (fillfactor = 80, autovacuum_vacuum_scale_factor = 0, "
     "autovacuum_vacuum_threshold = 5000, vacuum_index_cleanup = on)"},
};

constexpr SchemaStep kVersion2[] = {
    {SchemaStep::kBoth, "ALTER TABLE jobs ADD COLUMN retries BIGINT NOT NULL DEFAULT 0"},
    // It has one row.
    {SchemaStep::kBoth, "CREATE TABLE queue_state (paused BIGINT NOT NULL)"},
    {SchemaStep::kBoth, "INSERT INTO queue_state VALUES (0)"},
};

// Stored channels. channel_record.h describes the columns.
constexpr SchemaStep kVersion3[] = {
    {SchemaStep::kBoth, R"(CREATE TABLE channels (
  name {text} PRIMARY KEY,
  id {text} NOT NULL,
  owner {text} NOT NULL,
  spec {blob} NOT NULL,
  spec_revision BIGINT NOT NULL,
  home {text} NOT NULL,
  goal BIGINT NOT NULL DEFAULT 1,
  attempt BIGINT NOT NULL DEFAULT 0,
  holder {text} NOT NULL DEFAULT '',
  node {text} NOT NULL DEFAULT '',
  lease_until BIGINT,
  restarts BIGINT NOT NULL DEFAULT 0,
  report {blob},
  created_at BIGINT NOT NULL,
  changed_at BIGINT NOT NULL
))"},
    {SchemaStep::kBoth, R"(CREATE TABLE channel_resources (
  name {text} NOT NULL REFERENCES channels (name) ON DELETE CASCADE,
  resource {text} NOT NULL,
  PRIMARY KEY (name, resource)
))"},
    {SchemaStep::kBoth, "CREATE INDEX channels_by_resource ON channel_resources (resource)"},
    {SchemaStep::kBoth, R"(CREATE TABLE channel_nodes (
  id {text} PRIMARY KEY,
  place {blob} NOT NULL,
  capacity BIGINT NOT NULL,
  alive_until BIGINT NOT NULL
))"},
};

constexpr std::array<std::span<const SchemaStep>, 3> kVersions{kVersion1, kVersion2, kVersion3};

absl::Status Apply(std::span<const SchemaStep> steps, bool sqlite, SqlSession& session) {
  // PostgreSQL has no index on `seq` alone, which its planner would prefer to a filter's.
  const char* seq_and_id =
      sqlite ? "seq INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE"
             : "seq BIGINT GENERATED ALWAYS AS IDENTITY, id TEXT COLLATE \"C\" PRIMARY KEY";
  for (const SchemaStep& step : steps) {
    if (step.applies == (sqlite ? SchemaStep::kPostgres : SchemaStep::kSqlite)) continue;
    const std::string sql =
        absl::StrReplaceAll(step.sql, {{"{seq_and_id}", seq_and_id},
                                       {"{text}", sqlite ? "TEXT" : "TEXT COLLATE \"C\""},
                                       {"{blob}", sqlite ? "BLOB" : "BYTEA"}});
    RETURN_IF_ERROR(session.Query(sql, {}).status());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Migrate(Database& database) {
  return database.Transact("schema", [&](SqlSession& session) {
    RETURN_IF_ERROR(
        session.Query("CREATE TABLE IF NOT EXISTS schema_versions (version BIGINT PRIMARY KEY)", {})
            .status());
    ASSIGN_OR_RETURN(const SqlRows rows,
                     session.Query("SELECT max(version) FROM schema_versions", {}));
    int64_t version = rows[0][0].number;
    if (version > std::ssize(kVersions)) {
      return Error(kInternal, absl::StrCat("the job database has schema version ", version,
                                           ", and this transcoded knows only up to ",
                                           kVersions.size(), "; run a newer transcoded"));
    }
    const bool sqlite = database.dialect() == Database::Dialect::kSqlite;
    while (version < std::ssize(kVersions)) {
      RETURN_IF_ERROR(Apply(kVersions[version++], sqlite, session));
      RETURN_IF_ERROR(session.Query("INSERT INTO schema_versions VALUES ($1)", {version}).status());
    }
    return absl::OkStatus();
  });
}

}  // namespace transcoded::store

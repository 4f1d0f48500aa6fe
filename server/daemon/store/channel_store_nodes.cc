// What nodes ask of the store: heartbeats, claims and leases.
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/daemon/store/channel_rows.h"
#include "server/daemon/store/channel_store.h"

namespace transcoded::store {
namespace {

constexpr char kWhileChannelHeld[] =
    " WHERE name = $1 AND id = $2 AND attempt = $3 AND holder <> ''";

}  // namespace

absl::StatusOr<std::vector<ChannelNode>> ChannelStore::Heartbeat(const ChannelNode& node,
                                                                 Millis term) {
  RETURN_IF_ERROR(
      database_
          .Query(
              "INSERT INTO channel_nodes VALUES ($1, $2, $3, {now} + $4)"
              " ON CONFLICT (id) DO UPDATE SET place = $2, capacity = $3, alive_until = {now} + $4",
              {node.id, SqlBlob{node.place}, node.capacity, term.count()})
          .status());
  ASSIGN_OR_RETURN(
      const SqlRows rows,
      database_.Query(
          "SELECT id, capacity FROM channel_nodes WHERE alive_until > {now} ORDER BY id", {}));
  std::vector<ChannelNode> alive;
  for (const SqlRow& row : rows)
    alive.push_back({.id = row[0].bytes, .capacity = static_cast<int>(row[1].number)});
  return alive;
}

absl::StatusOr<int> ChannelStore::Adopt(const ChannelNode& node) {
  ASSIGN_OR_RETURN(
      const SqlRows rows,
      database_.Query("UPDATE channels SET home = $1 WHERE home IN (SELECT id FROM channel_nodes"
                      " WHERE place = $2 AND id <> $1 AND alive_until <= {now}) RETURNING name",
                      {node.id, SqlBlob{node.place}}));
  return static_cast<int>(rows.size());
}

absl::Status ChannelStore::ForgetNodes(Millis age) {
  return database_
      .Query(
          "DELETE FROM channel_nodes WHERE alive_until <= {now} - $1"
          " AND id NOT IN (SELECT home FROM channels)",
          {age.count()})
      .status();
}

absl::StatusOr<std::vector<ChannelRecord>> ChannelStore::ListActive() {
  return ToChannelRecords(database_.Query(
      absl::StrCat("SELECT", kChannelColumns, "FROM channels WHERE goal < 3 ORDER BY name"), {}));
}

absl::StatusOr<std::vector<ChannelRecord>> ChannelStore::Claim(
    const std::vector<ChannelRecord>& channels, const ChannelNode& node, Millis term) {
  const std::string sql = absl::StrCat(
      "UPDATE channels SET attempt = attempt + 1, holder = $4, node = $5, lease_until = {now} + $6,"
      " restarts = restarts + CASE WHEN holder <> '' AND goal = 1 THEN 1 ELSE 0 END,"
      " report = NULL, changed_at = {now} WHERE name = $1 AND id = $2 AND attempt = $3"
      " AND goal < 3 AND (holder IN ('', $4) OR lease_until <= {now}) RETURNING",
      kChannelColumns, kChannelBlobs);
  std::vector<ChannelRecord> claimed;
  RETURN_IF_ERROR(TransactUrgently([&](SqlSession& session) {
    claimed.clear();
    for (const ChannelRecord& channel : channels) {
      ASSIGN_OR_RETURN(
          std::vector<ChannelRecord> got,
          ToChannelRecords(session.Query(
              sql, {channel.name, channel.id, channel.attempt, node.id, node.name, term.count()})));
      if (!got.empty()) claimed.push_back(std::move(got.front()));
    }
    return absl::OkStatus();
  }));
  return claimed;
}

absl::StatusOr<std::vector<bool>> ChannelStore::Renew(const std::vector<ChannelReport>& reports,
                                                      Millis term) {
  const std::string sql =
      absl::StrCat("UPDATE channels SET lease_until = {now} + $4, restarts = $5, report = $6",
                   kWhileChannelHeld, " RETURNING name");
  std::vector<bool> held;
  RETURN_IF_ERROR(database_.Transact("", [&](SqlSession& session) {
    for (const auto& [lease, restarts, report] : reports) {
      ASSIGN_OR_RETURN(const SqlRows rows,
                       session.Query(sql, {lease.name, lease.id, lease.attempt, term.count(),
                                           restarts, SqlBlob{report}}));
      held.push_back(!rows.empty());
    }
    return absl::OkStatus();
  }));
  return held;
}

absl::StatusOr<bool> ChannelStore::Release(const ChannelReport& last, bool closed) {
  const std::string sql = absl::StrCat(
      "UPDATE channels SET holder = '', node = '', lease_until = NULL, restarts = $4, report = $5,"
      " changed_at = {now}, goal = CASE WHEN goal = 2 AND $6 = 1 THEN 3 ELSE goal END",
      kWhileChannelHeld, " RETURNING goal");
  SqlRows rows;
  RETURN_IF_ERROR(TransactUrgently([&](SqlSession& session) {
    ASSIGN_OR_RETURN(
        rows, session.Query(sql, {last.lease.name, last.lease.id, last.lease.attempt, last.restarts,
                                  SqlBlob{last.report}, closed ? 1 : 0}));
    return absl::OkStatus();
  }));
  return !rows.empty() && rows[0][0].number == static_cast<int>(ChannelGoal::kStopped);
}

}  // namespace transcoded::store

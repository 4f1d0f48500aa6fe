// What clients ask of the store. channel_store_nodes.cc has the rest.
#include "server/daemon/store/channel_store.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "server/daemon/store/channel_rows.h"

namespace transcoded::store {
namespace {

// Held by whatever counts channels or resources and then adds to them.
constexpr char kChannelsLock[] = "channels";

absl::StatusOr<std::vector<ChannelRecord>> FindChannel(SqlSession& session,
                                                       const std::string& name) {
  return ToChannelRecords(session.Query(
      absl::StrCat("SELECT", kChannelColumns, kChannelBlobs, "FROM channels WHERE name = $1"),
      {name}));
}

// Whether there is room for the channel `name` to run.
absl::Status CheckChannelLimits(SqlSession& session, const std::string& name,
                                const std::string& owner, const std::string& home,
                                const ChannelLimits& limits) {
  ASSIGN_OR_RETURN(
      const SqlRows rows,
      session.Query("SELECT count(*), count(CASE WHEN goal = 1 AND owner = $2 THEN 1 END),"
                    " count(CASE WHEN goal = 1 AND home = $3 THEN 1 END)"
                    " FROM channels WHERE name <> $1",
                    {name, owner, home}));
  const auto reaches = [&](int column, int limit) {
    return limit > 0 && rows[0][column].number >= limit;
  };
  if (reaches(0, limits.stored)) {
    return Error(kNoCapacity,
                 absl::StrCat(limits.stored, " channels are stored; delete one first"));
  }
  if (reaches(1, limits.of_owner)) {
    return Error(kClientLimit,
                 absl::StrCat("the client is at its limit of ", limits.of_owner,
                              " running channels (--max-client-jobs, or jobs= in the token file)"));
  }
  if (reaches(2, limits.of_home)) {
    return Error(kNoCapacity, absl::StrCat("the daemon already has ", limits.of_home,
                                           " live channels (--max-channels)"));
  }
  return absl::OkStatus();
}

absl::Status CheckResourcesFree(SqlSession& session, const NewChannel& channel) {
  for (const ChannelResource& resource : channel.resources) {
    ASSIGN_OR_RETURN(
        const SqlRows users,
        session.Query("SELECT name, owner FROM channel_resources JOIN channels USING (name)"
                      " WHERE resource = $1 AND ($2 = 0 OR home = $3)",
                      {resource.key, resource.per_node ? 1 : 0, channel.home}));
    if (users.empty()) continue;
    const bool same_owner = users[0][1].bytes == channel.owner;
    return Error(kOutputBusy, absl::StrCat(resource.label, " belongs to ",
                                           same_owner ? "the channel " + users[0][0].bytes
                                                      : "another client's channel"));
  }
  return absl::OkStatus();
}

absl::Status InsertChannel(SqlSession& session, const NewChannel& channel) {
  RETURN_IF_ERROR(
      session
          .Query("INSERT INTO channels (name, id, owner, spec, spec_revision, home, created_at,"
                 " changed_at) VALUES ($1, $2, $3, $4, $5, $6, {now}, {now})",
                 {channel.name, channel.id, channel.owner, SqlBlob{channel.spec},
                  channel.spec_revision, channel.home})
          .status());
  for (const ChannelResource& resource : channel.resources) {
    RETURN_IF_ERROR(
        session.Query("INSERT INTO channel_resources VALUES ($1, $2)", {channel.name, resource.key})
            .status());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<ChannelRecord>> ToChannelRecords(absl::StatusOr<SqlRows> rows) {
  RETURN_IF_ERROR(rows.status());
  std::vector<ChannelRecord> records;
  for (SqlRow& row : *rows) {
    auto next = row.begin();
    const auto number = [&] { return next++->number; };
    const auto small = [&] { return static_cast<int>(number()); };
    const auto bytes = [&] { return next == row.end() ? "" : std::move(next++->bytes); };
    records.push_back({.name = bytes(),
                       .id = bytes(),
                       .owner = bytes(),
                       .spec_revision = small(),
                       .home = bytes(),
                       .goal = ChannelGoal{small()},
                       .attempt = small(),
                       .holder = bytes(),
                       .node = bytes(),
                       .lapsed = number() != 0,
                       .restarts = small(),
                       .created_at = Millis(number()),
                       .changed_at = Millis(number()),
                       .spec = bytes(),
                       .report = bytes()});
  }
  return records;
}

absl::StatusOr<ChannelRecord> ChannelStore::Create(const NewChannel& channel,
                                                   const ChannelLimits& limits) {
  std::vector<ChannelRecord> found;
  // A refusal is no failure of the transaction, which would cost its connection.
  absl::Status admitted;
  RETURN_IF_ERROR(database_.Transact(kChannelsLock, [&](SqlSession& session) {
    ASSIGN_OR_RETURN(found, FindChannel(session, channel.name));
    if (!found.empty()) return absl::OkStatus();
    admitted = CheckResourcesFree(session, channel);
    if (admitted.ok())
      admitted = CheckChannelLimits(session, channel.name, channel.owner, channel.home, limits);
    if (!admitted.ok()) return absl::OkStatus();
    RETURN_IF_ERROR(InsertChannel(session, channel));
    ASSIGN_OR_RETURN(found, FindChannel(session, channel.name));
    return absl::OkStatus();
  }));
  RETURN_IF_ERROR(admitted);
  return std::move(found.front());
}

absl::StatusOr<ChannelRecord> ChannelStore::Get(const std::string& name) {
  ASSIGN_OR_RETURN(std::vector<ChannelRecord> found, FindChannel(database_, name));
  if (found.empty()) return NoSuchChannel(name);
  return std::move(found.front());
}

absl::StatusOr<std::vector<ChannelRecord>> ChannelStore::List(
    const std::optional<std::string>& owner, const std::string& after, int limit) {
  return ToChannelRecords(database_.Query(
      absl::StrCat(
          "SELECT", kChannelColumns, kChannelBlobs,
          "FROM channels WHERE name > $1 AND ($2 = 0 OR owner = $3) ORDER BY name LIMIT $4"),
      {after, owner ? 1 : 0, owner.value_or(""), limit}));
}

absl::Status ChannelStore::Stop(const ChannelRecord& channel) {
  return TransactUrgently([&](SqlSession& session) {
    return session
        .Query(
            "UPDATE channels SET goal = 2, changed_at = {now}"
            " WHERE name = $1 AND id = $2 AND goal = 1",
            {channel.name, channel.id})
        .status();
  });
}

absl::Status ChannelStore::Start(const ChannelRecord& channel, const ChannelLimits& limits) {
  if (channel.goal == ChannelGoal::kRun) return absl::OkStatus();
  absl::Status admitted;
  RETURN_IF_ERROR(database_.Transact(kChannelsLock, [&](SqlSession& session) {
    admitted = CheckChannelLimits(session, channel.name, channel.owner, channel.home, limits);
    if (!admitted.ok()) return absl::OkStatus();
    return session
        .Query(
            "UPDATE channels SET goal = 1, report = NULL, changed_at = {now}"
            " WHERE name = $1 AND id = $2 AND goal > 1",
            {channel.name, channel.id})
        .status();
  }));
  return admitted;
}

absl::StatusOr<bool> ChannelStore::Delete(const ChannelRecord& channel) {
  SqlRows deleted;
  RETURN_IF_ERROR(TransactUrgently([&](SqlSession& session) {
    ASSIGN_OR_RETURN(
        deleted, session.Query(
                     "DELETE FROM channels WHERE name = $1 AND id = $2 AND goal = 3 RETURNING name",
                     {channel.name, channel.id}));
    return absl::OkStatus();
  }));
  return !deleted.empty();
}

absl::Status ChannelStore::TransactUrgently(const std::function<absl::Status(SqlSession&)>& body) {
  absl::Status status;
  do {
    status = database_.Transact("", body);
  } while (Is(status, kDiskFull) && database_.SpendReserve());
  return status;
}

absl::Status NoSuchChannel(const std::string& name) {
  return Error(kChannelNotFound, absl::StrCat("there is no channel '", name, "'"));
}

}  // namespace transcoded::store

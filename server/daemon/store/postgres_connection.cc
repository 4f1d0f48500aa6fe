#include "server/daemon/store/postgres_connection.h"

#include <libpq-fe.h>
#include <poll.h>

#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/errors.h"
#include "base/status_macros.h"
#include "server/common/system/waker.h"

namespace transcoded::store {
namespace {

constexpr Oid kByteaType = 17;
constexpr Oid kBigintType = 20;
constexpr Oid kIntegerType = 23;
constexpr Oid kTextType = 25;
constexpr int kBinaryFormat = 1;

// The server gives up first, so that a statement is seldom left in doubt.
constexpr double kAnswerSeconds = 25;
constexpr char kSettings[] = R"(SELECT
    set_config('statement_timeout', '20s', false),
    -- A node that is paused inside a transaction must not keep its locks.
    set_config('idle_in_transaction_session_timeout', '5s', false),
    set_config('default_transaction_isolation', 'read committed', false),
    set_config('client_min_messages', 'error', false),
    -- A queue's statistics are always out of date. Every query has an index that gives its order.
    set_config('enable_seqscan', 'off', false),
    set_config('enable_bitmapscan', 'off', false),
    set_config('enable_hashjoin', 'off', false),
    set_config('enable_mergejoin', 'off', false),
    set_config('jit', 'off', false))";

using PostgresResult = std::unique_ptr<PGresult, decltype(&PQclear)>;

absl::Status Describe(Reason reason, const char* message) {
  std::string line = absl::StrReplaceAll(message ? message : "", {{"\n", " "}, {"\t", " "}});
  absl::RemoveExtraAsciiWhitespace(&line);
  return Error(reason, "the job database: " + line);
}

absl::Status Refusal(const PGresult* result) {
  // The rest of an error can quote a row, and so a job's secrets.
  const char* message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
  const char* state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
  if (state == nullptr) return Describe(kDatabaseUnavailable, PQresultErrorMessage(result));
  // The connection, a standby, a deadlock, resources, a shutdown or time-out, and I/O.
  for (const char* passing : {"08", "25", "40", "53", "57", "58"}) {
    if (absl::StartsWith(state, passing)) return Describe(kDatabaseUnavailable, message);
  }
  return Describe(kInternal, message);
}

SqlRows ReadRows(const PGresult* result) {
  SqlRows rows(PQntuples(result), SqlRow(PQnfields(result)));
  for (int row = 0; row < std::ssize(rows); ++row) {
    for (int column = 0; column < PQnfields(result); ++column) {
      const std::string_view bytes(PQgetvalue(result, row, column),
                                   PQgetlength(result, row, column));
      const Oid type = PQftype(result, column);
      if (type != kBigintType && type != kIntegerType) {
        rows[row][column].bytes = bytes;
        continue;
      }
      uint64_t bits = 0;
      for (const unsigned char byte : bytes) bits = bits << 8 | byte;
      rows[row][column].number =
          type == kBigintType ? static_cast<int64_t>(bits) : static_cast<int32_t>(bits);
    }
  }
  return rows;
}

}  // namespace

void PostgresConnection::Closer::operator()(pg_conn* handle) const { PQfinish(handle); }

absl::Status PostgresConnection::CheckUrl(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree);
  bool valid = options && (url.starts_with("postgres://") || url.starts_with("postgresql://"));
  for (const PQconninfoOption* option = options.get(); valid && option->keyword; ++option) {
    const std::string_view key = option->keyword;
    const std::string_view value = option->val ? option->val : "";
    if (key == "host" || key == "dbname") valid = value.find('@') == std::string_view::npos;
    if (key == "port") valid = value.find_first_not_of("0123456789,") == std::string_view::npos;
  }
  if (valid) return absl::OkStatus();
  return Error(kInvalidSpec,
               "--database: expected postgres://USER:PASSWORD@HOST:PORT/NAME, with any @, / or % "
               "in the password written as %40, %2F or %25");
}

absl::StatusOr<std::unique_ptr<PostgresConnection>> PostgresConnection::Open(
    const std::string& url) {
  // What comes before the URL is only a default.
  const std::array<const char*, 6> keys{"connect_timeout", "keepalives_idle", "application_name",
                                        "dbname",          "client_encoding", nullptr};
  const std::array<const char*, 6> values{"10", "30", "transcoded", url.c_str(), "UTF8", nullptr};
  auto connection = std::make_unique<PostgresConnection>(
      PQconnectdbParams(keys.data(), values.data(), /*expand_dbname=*/1));
  PGconn* handle = connection->handle_.get();
  if (PQstatus(handle) != CONNECTION_OK || PQsetnonblocking(handle, 1) != 0) {
    return connection->Lost();
  }
  // libpq would print them, outside the log's format.
  PQsetNoticeProcessor(handle, [](void* /*unused*/, const char* /*notice*/) {}, nullptr);
  RETURN_IF_ERROR(connection->Query(kSettings, {}).status());
  return connection;
}

absl::StatusOr<SqlRows> PostgresConnection::Query(std::string_view sql,
                                                  const SqlParameters& parameters) {
  RETURN_IF_ERROR(Send(sql, parameters));
  return Receive();
}

absl::StatusOr<SqlRows> PostgresConnection::Receive() {
  const double deadline = SteadyNow() + kAnswerSeconds;
  absl::Status status;
  SqlRows rows;
  while (true) {
    RETURN_IF_ERROR(AwaitResult(deadline));
    const PostgresResult result(PQgetResult(handle_.get()), PQclear);
    if (!result) break;
    const ExecStatusType kind = PQresultStatus(result.get());
    if (kind == PGRES_TUPLES_OK) {
      rows = ReadRows(result.get());
    } else if (kind != PGRES_COMMAND_OK) {
      status.Update(Refusal(result.get()));
    }
  }
  RETURN_IF_ERROR(status);
  return rows;
}

absl::Status PostgresConnection::Send(std::string_view sql, const SqlParameters& parameters) {
  std::vector<std::string> numbers(parameters.size());
  std::vector<Oid> types;
  std::vector<const char*> values;
  std::vector<int> lengths;
  std::vector<int> formats;
  for (const SqlParameter& parameter : parameters) {
    std::string_view bytes;
    if (const auto* number = std::get_if<int64_t>(&parameter)) {
      bytes = numbers[types.size()] = std::to_string(*number);
      types.push_back(kBigintType);
    } else if (const auto* blob = std::get_if<SqlBlob>(&parameter)) {
      bytes = blob->bytes;
      types.push_back(kByteaType);
    } else {
      bytes = std::get<std::string_view>(parameter);
      types.push_back(kTextType);
    }
    values.push_back(bytes.empty() ? "" : bytes.data());  // A null pointer would bind NULL.
    lengths.push_back(static_cast<int>(bytes.size()));
    formats.push_back(types.back() == kBigintType ? 0 : kBinaryFormat);
  }
  const std::string text = absl::StrReplaceAll(
      std::string(sql), {{"{now}", "(date_part('epoch', statement_timestamp()) * 1000)::bigint"},
                         {"{skip_locked}", "FOR UPDATE SKIP LOCKED"}});
  const int count = static_cast<int>(types.size());
  // A listing's best index depends on its values, so only the other statements keep their plans.
  if (text.starts_with("SELECT")) {
    const int sent =
        PQsendQueryParams(handle_.get(), text.c_str(), count, types.data(), values.data(),
                          lengths.data(), formats.data(), kBinaryFormat);
    return sent == 1 ? absl::OkStatus() : Lost();
  }
  if (!prepared_.contains(text)) {
    const std::string name = absl::StrCat("s", prepared_.size());
    if (PQsendPrepare(handle_.get(), name.c_str(), text.c_str(), count, types.data()) != 1)
      return Lost();
    RETURN_IF_ERROR(Receive().status());
    prepared_[text] = name;
  }
  const int sent = PQsendQueryPrepared(handle_.get(), prepared_[text].c_str(), count, values.data(),
                                       lengths.data(), formats.data(), kBinaryFormat);
  return sent == 1 ? absl::OkStatus() : Lost();
}

absl::Status PostgresConnection::AwaitResult(double deadline) {
  while (PQisBusy(handle_.get()) == 1) {
    const int unsent = PQflush(handle_.get());
    if (unsent < 0) return Lost();
    // Flushing reads too.
    if (PQisBusy(handle_.get()) == 0) break;
    pollfd ready{socket(), static_cast<int16_t>(POLLIN | (unsent == 1 ? POLLOUT : 0))};
    const double left = std::max(deadline - SteadyNow(), 0.0);
    if (poll(&ready, 1, static_cast<int>(left * 1000)) == 0) {
      return Error(kDatabaseUnavailable,
                   absl::StrCat("the job database did not answer in ", kAnswerSeconds, " s"));
    }
    if (PQconsumeInput(handle_.get()) == 0) return Lost();
  }
  return absl::OkStatus();
}

bool PostgresConnection::IsUsable() {
  // A server that stops sends its reason first, and the end of the stream after it.
  for (int i = 0; i < 2; ++i) {
    if (PQconsumeInput(handle_.get()) == 0) return false;
  }
  return PQtransactionStatus(handle_.get()) == PQTRANS_IDLE;
}

int PostgresConnection::socket() const { return PQsocket(handle_.get()); }

std::vector<std::string> PostgresConnection::TakeNotifications() {
  std::vector<std::string> payloads;
  using Notification = std::unique_ptr<PGnotify, decltype(&PQfreemem)>;
  while (const Notification notification{PQnotifies(handle_.get()), PQfreemem}) {
    payloads.emplace_back(notification->extra);
  }
  return payloads;
}

absl::Status PostgresConnection::Lost() const {
  return Describe(kDatabaseUnavailable, PQerrorMessage(handle_.get()));
}

}  // namespace transcoded::store

#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"

namespace transcoded::store {

struct SqlBlob {
  std::string_view bytes;
};

// A value bound to $1, $2 and so on. Text is UTF-8 without a null character.
using SqlParameter = std::variant<int64_t, std::string_view, SqlBlob>;
using SqlParameters = std::vector<SqlParameter>;

// A column of a result. NULL reads as zero and as empty.
struct SqlValue {
  int64_t number = 0;
  std::string bytes;
};
using SqlRow = std::vector<SqlValue>;
using SqlRows = std::vector<SqlRow>;

// Runs one statement at a time. Statements are written once for both databases, with two macros:
//
//   {now}          milliseconds since 1970, on the database's clock
//   {skip_locked}  ends a SELECT whose rows are about to change, and must go to only one node
class SqlSession {
 public:
  virtual ~SqlSession() = default;

  // After DATABASE_UNAVAILABLE the statement may or may not have taken effect.
  virtual absl::StatusOr<SqlRows> Query(std::string_view sql, const SqlParameters& parameters) = 0;
};

// A database in which a statement that has returned is on disk. Thread-safe.
class Database : public SqlSession {
 public:
  enum class Dialect { kSqlite, kPostgres };
  using Listener = std::function<void(const std::string& news)>;

  // Makes the file if need be. No other daemon may be using it. An empty path keeps nothing.
  static absl::StatusOr<std::unique_ptr<Database>> OpenSqlite(const std::string& path);

  // No error repeats the URL, which may hold a password.
  static absl::StatusOr<std::unique_ptr<Database>> OpenPostgres(const std::string& url);

  virtual Dialect dialect() const = 0;

  // Commits if `body` succeeds. `body` must use only the session that it is given. Transactions
  // that name the same `lock` run one after another; an empty one names none.
  virtual absl::Status Transact(std::string_view lock,
                                const std::function<absl::Status(SqlSession&)>& body) = 0;

  // Tells every node's listener, this one's too. News can be lost, so listeners also poll.
  virtual void Announce(const std::string& news) = 0;

  // Replaces the listener, which may be null, and waits for any call of the old one. A listener is
  // called on any thread, and must neither block nor use the database.
  virtual void SetListener(Listener listener) = 0;

  // A database on this machine's disk keeps some space aside. Spending gives a little of it to the
  // next statement, and is false once none is left.
  virtual bool SpendReserve() { return false; }
  virtual void RefillReserve() {}

  // Whether any statement has failed since the last call.
  bool TakeFailure() { return failed_.exchange(false); }

 protected:
  void NoteFailure() { failed_ = true; }

 private:
  std::atomic<bool> failed_ = false;
};

}  // namespace transcoded::store

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/mutex.h"
#include "base/status_macros.h"
#include "base/system_error.h"
#include "base/unique_fd.h"
#include "server/daemon/store/database.h"

namespace transcoded::store {
namespace {

// Only a backup or a curious person competes for the file.
constexpr int kBusyMilliseconds = 10'000;

constexpr off_t kReserveBytes = 1 << 20;
// Several times what one job's change adds to the log.
constexpr off_t kReserveStep = 128 << 10;

struct SqliteCloser {
  void operator()(sqlite3* database) const { sqlite3_close(database); }
  void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
};
using SqliteHandle = std::unique_ptr<sqlite3, SqliteCloser>;
using SqliteStatement = std::unique_ptr<sqlite3_stmt, SqliteCloser>;

int Bind(sqlite3_stmt* statement, int index, const SqlParameter& parameter) {
  // A null pointer would bind NULL.
  const auto data = [](std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); };
  if (const auto* text = std::get_if<std::string_view>(&parameter)) {
    return sqlite3_bind_text64(statement, index, data(*text), text->size(), SQLITE_TRANSIENT,
                               SQLITE_UTF8);
  }
  if (const auto* blob = std::get_if<SqlBlob>(&parameter)) {
    return sqlite3_bind_blob64(statement, index, data(blob->bytes), blob->bytes.size(),
                               SQLITE_TRANSIENT);
  }
  return sqlite3_bind_int64(statement, index, std::get<int64_t>(parameter));
}

SqlRow ReadRow(sqlite3_stmt* statement) {
  SqlRow row(sqlite3_column_count(statement));
  for (int i = 0; i < std::ssize(row); ++i) {
    if (sqlite3_column_type(statement, i) == SQLITE_INTEGER) {
      row[i].number = sqlite3_column_int64(statement, i);
    } else if (const void* bytes = sqlite3_column_blob(statement, i)) {
      row[i].bytes.assign(static_cast<const char*>(bytes), sqlite3_column_bytes(statement, i));
    }
  }
  return row;
}

// One connection, which threads take in turn.
class SqliteDatabase final : public Database {
 public:
  SqliteDatabase(std::string path, SqliteHandle handle)
      : path_(std::move(path)), handle_(std::move(handle)) {
    if (!path_.empty())
      reserve_ = UniqueFd(open((path_ + "-reserve").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  }

  Dialect dialect() const override { return Dialect::kSqlite; }

  absl::StatusOr<SqlRows> Query(std::string_view sql, const SqlParameters& parameters) override {
    const MutexLock lock(mutex_);
    return Run(sql, parameters);
  }

  absl::Status Transact(std::string_view /*lock*/,
                        const std::function<absl::Status(SqlSession&)>& body) override {
    const MutexLock lock(mutex_);
    RETURN_IF_ERROR(Run("BEGIN IMMEDIATE", {}).status());
    Transaction transaction(*this);
    absl::Status status = body(transaction);
    if (status.ok()) status = Run("COMMIT", {}).status();
    if (sqlite3_get_autocommit(handle_.get()) == 0) status.Update(Run("ROLLBACK", {}).status());
    return status;
  }

  void Announce(const std::string& news) override {
    const MutexLock lock(listener_mutex_);
    if (listener_) listener_(news);
  }

  void SetListener(Listener listener) override {
    const MutexLock lock(listener_mutex_);
    listener_ = std::move(listener);
  }

  bool SpendReserve() override {
    const MutexLock lock(mutex_);
    const off_t size = lseek(reserve_.get(), 0, SEEK_END);
    return size > 0 && ftruncate(reserve_.get(), std::max<off_t>(size - kReserveStep, 0)) == 0;
  }

  void RefillReserve() override {
    const MutexLock lock(mutex_);
    // A disk that has no room for it now is asked again later.
    std::ignore = posix_fallocate(reserve_.get(), 0, kReserveBytes);
  }

 private:
  // The session of a transaction's body, which runs with the mutex held.
  struct Transaction final : SqlSession {
    explicit Transaction(SqliteDatabase& owner) : database(owner) {}
    absl::StatusOr<SqlRows> Query(std::string_view sql, const SqlParameters& parameters) override
        REQUIRES(database.mutex_) {
      return database.Run(sql, parameters);
    }
    SqliteDatabase& database;
  };

  absl::StatusOr<SqlRows> Run(std::string_view sql, const SqlParameters& parameters)
      REQUIRES(mutex_) {
    ASSIGN_OR_RETURN(sqlite3_stmt* const statement, Prepare(sql));
    int result = SQLITE_OK;
    for (int i = 0; i < std::ssize(parameters) && result == SQLITE_OK; ++i) {
      result = Bind(statement, i + 1, parameters[i]);
    }
    SqlRows rows;
    if (result == SQLITE_OK) {
      while ((result = sqlite3_step(statement)) == SQLITE_ROW) rows.push_back(ReadRow(statement));
    }
    const absl::Status status = result == SQLITE_DONE ? absl::OkStatus() : Failure(result);
    sqlite3_reset(statement);  // It only repeats the step's error.
    RETURN_IF_ERROR(status);
    return rows;
  }

  absl::StatusOr<sqlite3_stmt*> Prepare(std::string_view sql) REQUIRES(mutex_) {
    if (const auto known = statements_.find(sql); known != statements_.end()) {
      return known->second.get();
    }
    const std::string text = absl::StrReplaceAll(
        std::string(sql), {{"$", "?"},
                           {"{now}", "CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)"},
                           {"{skip_locked}", ""}});
    sqlite3_stmt* statement = nullptr;
    const int result = sqlite3_prepare_v2(handle_.get(), text.c_str(), -1, &statement, nullptr);
    if (result != SQLITE_OK) return Failure(result);
    statements_.emplace(sql, SqliteStatement(statement));
    return statement;
  }

  absl::Status Failure(int result) REQUIRES(mutex_) {
    NoteFailure();
    Reason reason = kInternal;
    if (result == SQLITE_BUSY || result == SQLITE_IOERR) reason = kDatabaseUnavailable;
    if (result == SQLITE_FULL) reason = kDiskFull;
    return Error(reason,
                 absl::StrCat("the job database ", path_, ": ", sqlite3_errmsg(handle_.get())));
  }

  const std::string path_;
  Mutex mutex_;
  SqliteHandle handle_ GUARDED_BY(mutex_);
  UniqueFd reserve_ GUARDED_BY(mutex_);
  // Values are always bound, so the program has only so many texts.
  std::map<std::string, SqliteStatement, std::less<>> statements_ GUARDED_BY(mutex_);
  Mutex listener_mutex_;
  Listener listener_ GUARDED_BY(listener_mutex_);
};

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> Database::OpenSqlite(const std::string& path) {
  // Jobs hold presigned URLs, and SQLite would let anyone read a file that it made.
  if (!path.empty() && !UniqueFd(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)).valid()) {
    return SystemError(kInternal, "cannot open the job database " + path);
  }
  sqlite3* opened = nullptr;
  int result = sqlite3_open_v2(path.empty() ? ":memory:" : path.c_str(), &opened,
                               SQLITE_OPEN_READWRITE, nullptr);
  SqliteHandle handle(opened);
  if (result == SQLITE_OK) result = sqlite3_busy_timeout(opened, kBusyMilliseconds);
  if (result != SQLITE_OK) {
    return Error(kInternal, absl::StrCat("the job database ", path, ": ", sqlite3_errstr(result)));
  }
  auto database = std::make_unique<SqliteDatabase>(path, std::move(handle));
  for (const char* setting : {"PRAGMA journal_mode = WAL", "PRAGMA synchronous = FULL",
                              "PRAGMA foreign_keys = ON", "PRAGMA temp_store = MEMORY"}) {
    RETURN_IF_ERROR(database->Query(setting, {}).status());
  }
  return database;
}

}  // namespace transcoded::store

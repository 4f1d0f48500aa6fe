#include <atomic>
#include <chrono>
#include <condition_variable>
#include <thread>
#include <utility>

#include "base/errors.h"
#include "base/mutex.h"
#include "base/status_macros.h"
#include "server/common/system/log.h"
#include "server/common/system/waker.h"
#include "server/daemon/store/database.h"
#include "server/daemon/store/postgres_connection.h"

namespace transcoded::store {
namespace {

// For each node, beside the one that listens.
constexpr int kMaxConnections = 6;
constexpr std::chrono::seconds kConnectionPatience(20);

using ConnectionPtr = std::unique_ptr<PostgresConnection>;

// A pool of connections, each replaced when it is found closed.
class PostgresDatabase final : public Database {
 public:
  PostgresDatabase(std::string url, std::shared_ptr<system::Waker> waker)
      : url_(std::move(url)), waker_(std::move(waker)) {}

  ~PostgresDatabase() override {
    stopping_ = true;
    waker_->Wake();
    if (listening_.joinable()) listening_.join();
  }

  Dialect dialect() const override { return Dialect::kPostgres; }

  absl::StatusOr<SqlRows> Query(std::string_view sql, const SqlParameters& parameters) override {
    SqlRows rows;
    RETURN_IF_ERROR(WithConnection([&](SqlSession& session) {
      ASSIGN_OR_RETURN(rows, session.Query(sql, parameters));
      return absl::OkStatus();
    }));
    return rows;
  }

  // A failure leaves the transaction open. Its connection is then closed, which rolls it back.
  absl::Status Transact(std::string_view lock,
                        const std::function<absl::Status(SqlSession&)>& body) override {
    return WithConnection([&](SqlSession& session) {
      RETURN_IF_ERROR(session.Query("BEGIN", {}).status());
      if (!lock.empty()) {
        RETURN_IF_ERROR(
            session.Query("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", {lock})
                .status());
      }
      RETURN_IF_ERROR(body(session));
      return session.Query("COMMIT", {}).status();
    });
  }

  // Not part of the change that it reports: a commit that notifies holds a lock on the whole
  // server while it waits for the disk.
  void Announce(const std::string& news) override {
    const absl::Status status = Query("SELECT pg_notify('transcoded', $1)", {news}).status();
    if (!status.ok()) Log(LogLevel::kDebug, status.message());
  }

  void SetListener(Listener listener) override {
    const MutexLock lock(listener_mutex_);
    listener_ = std::move(listener);
    if (listener_ && !listening_.joinable()) listening_ = std::thread([this] { KeepListening(); });
  }

 private:
  absl::Status WithConnection(const std::function<absl::Status(SqlSession&)>& use) {
    ASSIGN_OR_RETURN(ConnectionPtr connection, Borrow());
    absl::Status status = Revive(connection);
    if (status.ok()) status = use(*connection);
    if (!status.ok()) {
      connection.reset();
      NoteFailure();
    }
    const MutexLock lock(pool_mutex_);
    idle_.push_back(std::move(connection));
    returned_.notify_one();
    return status;
  }

  absl::StatusOr<ConnectionPtr> Borrow() {
    MutexLock lock(pool_mutex_);
    if (!returned_.wait_for(lock, kConnectionPatience,
                            [this]() REQUIRES(pool_mutex_) { return !idle_.empty(); })) {
      NoteFailure();
      return Error(kDatabaseUnavailable, "the job database keeps every connection waiting");
    }
    ConnectionPtr connection = std::move(idle_.back());
    idle_.pop_back();
    return connection;
  }

  absl::Status Revive(ConnectionPtr& connection) const {
    if (connection && connection->IsUsable()) return absl::OkStatus();
    ASSIGN_OR_RETURN(connection, PostgresConnection::Open(url_));
    return absl::OkStatus();
  }

  void KeepListening() {
    while (!stopping_) {
      if (const absl::Status status = Listen(); !status.ok()) {
        Log(LogLevel::kDebug, status.message());
      }
      if (!stopping_) waker_->Wait(1);
    }
  }

  absl::Status Listen() {
    ASSIGN_OR_RETURN(const ConnectionPtr connection, PostgresConnection::Open(url_));
    RETURN_IF_ERROR(connection->Query("LISTEN transcoded", {}).status());
    while (!stopping_ && connection->IsUsable()) {
      for (const std::string& news : connection->TakeNotifications()) {
        const MutexLock lock(listener_mutex_);
        if (listener_) listener_(news);
      }
      waker_->Wait(10, {{connection->socket(), POLLIN}});
    }
    return absl::OkStatus();
  }

  const std::string url_;
  const std::shared_ptr<system::Waker> waker_;
  Mutex pool_mutex_;
  std::condition_variable returned_;
  std::vector<ConnectionPtr> idle_ GUARDED_BY(pool_mutex_){
      kMaxConnections};  // A null one is opened when it is borrowed.
  Mutex listener_mutex_;
  Listener listener_ GUARDED_BY(listener_mutex_);
  std::atomic<bool> stopping_ = false;
  std::thread listening_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> Database::OpenPostgres(const std::string& url) {
  RETURN_IF_ERROR(PostgresConnection::CheckUrl(url));
  ASSIGN_OR_RETURN(std::shared_ptr<system::Waker> waker, system::Waker::Create());
  return std::make_unique<PostgresDatabase>(url, std::move(waker));
}

}  // namespace transcoded::store

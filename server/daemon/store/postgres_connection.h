#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "server/daemon/store/database.h"

struct pg_conn;

namespace transcoded::store {

// One connection to PostgreSQL, on which every wait has a deadline. Not thread-safe.
class PostgresConnection final : public SqlSession {
 public:
  // Refuses a URL that libpq would misread, and whose password its errors might then quote.
  static absl::Status CheckUrl(const std::string& url);

  static absl::StatusOr<std::unique_ptr<PostgresConnection>> Open(const std::string& url);

  explicit PostgresConnection(pg_conn* handle) : handle_(handle) {}

  absl::StatusOr<SqlRows> Query(std::string_view sql, const SqlParameters& parameters) override;

  // Whether it is outside any transaction, and the server has not closed it. Does not wait.
  bool IsUsable();

  // Readable when there may be notifications.
  int socket() const;

  // The payloads that have arrived by the last IsUsable or Query.
  std::vector<std::string> TakeNotifications();

 private:
  struct Closer {
    void operator()(pg_conn* handle) const;
  };

  absl::Status Send(std::string_view sql, const SqlParameters& parameters);
  absl::StatusOr<SqlRows> Receive();
  absl::Status AwaitResult(double deadline);
  absl::Status Lost() const;

  std::unique_ptr<pg_conn, Closer> handle_;
  std::map<std::string, std::string> prepared_;  // Names, by text.
};

}  // namespace transcoded::store

#pragma once

#include <cstdlib>
#include <iostream>
#include <memory>
#include <random>
#include <string>
#include <utility>

#include "server/daemon/store/job_store.h"
#include "tests/unit/server/temp_dir.h"

namespace transcoded {

inline void OrDie(const absl::Status& status) {
  if (status.ok()) return;
  std::cerr << status << '\n';
  std::abort();
}

template <typename T>
T OrDie(absl::StatusOr<T> value) {
  OrDie(value.status());
  return *std::move(value);
}

// An empty database that is gone with this object: a SQLite file or, given a URL without a query,
// a schema in that PostgreSQL.
class ScratchDatabase {
 public:
  explicit ScratchDatabase(std::string url) : url_(std::move(url)) {
    if (!url_.empty()) OrDie(Connect()->Query("CREATE SCHEMA " + schema_, {}));
  }
  ~ScratchDatabase() {
    if (!url_.empty()) OrDie(Connect()->Query("DROP SCHEMA " + schema_ + " CASCADE", {}));
  }

  std::unique_ptr<store::Database> Connect() const {
    return OrDie(url_.empty()
                     ? store::Database::OpenSqlite(folder_ / "jobs.sqlite")
                     : store::Database::OpenPostgres(url_ + "?options=-csearch_path%3D" + schema_));
  }

  std::unique_ptr<store::JobStore> OpenStore() const {
    return OrDie(store::JobStore::Open(Connect()));
  }

 private:
  std::string url_;
  std::string schema_ = "scratch_" + std::to_string(std::random_device()());
  TempDir folder_;
};

}  // namespace transcoded

#pragma once

#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "server/daemon/storage/workspace.h"

namespace transcoded::jobs {

// A job's workspaces, one for each output. An attempt at a durable job that has lost its lease may
// still be writing there, so each makes only names that begin with its number, and removes only
// earlier ones. Not thread-safe.
class JobWorkspaces {
 public:
  explicit JobWorkspaces(int attempt = 0) : attempt_(attempt) {}

  void Add(std::unique_ptr<storage::Workspace> workspace) {
    by_output_.push_back(std::move(workspace));
  }
  const storage::Workspace& operator[](int output) const { return *by_output_[output]; }

  // For an entry in any of them.
  std::string NewName();

  // Removes what earlier attempts made.
  absl::Status RemoveEarlier(const std::set<std::string>& except) const;
  // And what this one made.
  absl::Status RemoveAll() const;

  // See Workspace.
  absl::Status ChargeQuota(bool finished);

 private:
  absl::Status RemoveMadeBefore(int attempt, const std::set<std::string>& except) const;

  int attempt_;
  int names_ = 0;
  std::vector<std::unique_ptr<storage::Workspace>> by_output_;
};

}  // namespace transcoded::jobs

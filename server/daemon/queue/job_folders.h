#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "server/daemon/jobs/job_workspaces.h"
#include "server/daemon/jobs/request.h"
#include "server/daemon/jobs/services.h"
#include "server/daemon/store/job_record.h"

namespace transcoded::queue {

// Where the workspaces of durable jobs are, until the jobs end: beside each output, where every
// node finds them and files can be renamed into place, or for a URL in the state folder's jobs/.
// That also has a link to each of the others, for the sweep. Thread-safe.
class JobFolders {
 public:
  static absl::StatusOr<JobFolders> Create(const jobs::Services& services,
                                           const std::string& state_dir);

  // Both make what is missing.
  absl::StatusOr<jobs::JobWorkspaces> Open(const store::JobLease& lease,
                                           const std::vector<jobs::JobOutput>& outputs) const;
  absl::StatusOr<std::unique_ptr<storage::Workspace>> Open(const std::string& id,
                                                           const jobs::JobOutput& output) const;

  // Only for a job that has ended.
  void Remove(const std::string& id, const std::vector<jobs::JobOutput>& outputs) const;

  // Removes the folders that this node has used, of jobs that are over.
  absl::Status Sweep(const std::function<bool(const std::string& id)>& is_over) const;

 private:
  JobFolders(const jobs::Services& services, UniqueFd records)
      : services_(services), records_(std::move(records)) {}

  absl::Status RemoveRecorded(const std::string& record) const;

  const jobs::Services& services_;
  UniqueFd records_;
};

}  // namespace transcoded::queue

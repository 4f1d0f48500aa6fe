#pragma once

#include <memory>
#include <vector>

#include "server/daemon/jobs/job_workspaces.h"
#include "server/daemon/jobs/journal.h"
#include "server/daemon/jobs/publisher.h"

namespace transcoded::jobs {

// Publishes a job's outputs together: it stages them all, and only then commits any. Not
// thread-safe.
//
// No check of a durable job's lease could stop a node that is paused just after it. So the journal
// records the staged files under the lease as the job's one publication, and from then on every
// attempt, however stale, only commits those.
class JobPublisher {
 public:
  static absl::StatusOr<JobPublisher> Open(const PublishContext& context,
                                           const std::vector<JobOutput>& outputs);

  const Publisher& operator[](int output) const { return *by_output_[output]; }

  // `files` is what each output's publisher stages. After a failure it aborts them all, unless the
  // journal may have recorded them for another attempt.
  absl::Status Publish(const JobWorkspaces& workspaces,
                       const std::vector<stored::StagedOutput>& files,
                       const v1::TranscodeResult& result, Journal& journal);

  // The last step of that, for an attempt that finds it recorded.
  absl::Status Commit(const JobWorkspaces& workspaces,
                      const std::vector<stored::StagedOutput>& staged);

 private:
  std::vector<std::unique_ptr<Publisher>> by_output_;
};

}  // namespace transcoded::jobs

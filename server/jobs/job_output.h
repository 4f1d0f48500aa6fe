#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/jobs/file_input.h"
#include "server/jobs/job.h"
#include "server/storage/workspace.h"

namespace transcoded {

// Where a job's finished files go: a folder under a media root, or back to the client. Not
// thread-safe.
class JobOutput {
 public:
  // Both must outlive it.
  JobOutput(const Job& job, const FileInput& input) : job_(job), input_(input) {}

  absl::Status Open();

  // Refuses a name that the output must not replace. The input must be open.
  absl::Status Check(const std::string& name) const;

  absl::StatusOr<std::unique_ptr<Workspace>> NewWorkspace() const;

  absl::Status Deliver(const Workspace& workspace) const;

 private:
  // In the order in which they should appear.
  absl::StatusOr<std::vector<std::string>> FilesIn(const Workspace& workspace) const;
  absl::Status SendFile(const Workspace& workspace, const std::string& name) const;

  const Job& job_;
  const FileInput& input_;
  std::optional<OutputFolder> folder_;  // Unset when the output goes back to the client.
};

}  // namespace transcoded

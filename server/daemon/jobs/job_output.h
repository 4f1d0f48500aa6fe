#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/daemon/jobs/file_input.h"
#include "server/daemon/jobs/job.h"
#include "server/daemon/storage/workspace.h"

namespace transcoded {

// Refuses a file job's URLs for all that can be told without contacting anyone.
absl::Status CheckUrls(const Services& services, const v1::TranscodeStart& start);

// These end what JobOutput::Stage began for `url`. Any machine may call them, more than once.
absl::Status CompleteStaged(const Services& services, const std::string& url,
                            const std::string& staged, Interrupt interrupt);
absl::Status AbortStaged(const Services& services, const std::string& url,
                         const std::string& staged);

// Where a job's finished files go: a folder under a media root, another server, or back to the
// client. Not thread-safe.
class JobOutput {
 public:
  // Both must outlive it.
  JobOutput(const Job& job, const FileInput& input) : job_(job), input_(input) {}

  absl::Status Open();

  // Refuses a name that the output must not replace. The input must be open.
  absl::Status Check(const std::string& name) const;

  absl::StatusOr<std::unique_ptr<Workspace>> NewWorkspace() const;

  absl::Status Deliver(const Workspace& workspace) const;

  // Instead of Deliver: sends everything to S3, where nothing appears until CompleteStaged is given
  // the text returned. For any other destination it does nothing, and the text is empty.
  absl::StatusOr<std::string> Stage(const Workspace& workspace) const;

  // In the order in which they should appear. Fails unless each passes Check.
  absl::StatusOr<std::vector<std::string>> FilesIn(const Workspace& workspace) const;

  // Null unless the output is a path.
  const OutputFolder* folder() const { return folder_ ? &*folder_ : nullptr; }

 private:
  absl::Status CheckRemote(const std::string& name) const;
  absl::StatusOr<std::vector<std::string>> ListInOrder(const Workspace& workspace) const;
  absl::Status SendFile(const Workspace& workspace, const std::string& name) const;

  const Job& job_;
  const FileInput& input_;
  // Both are unset when the output goes back to the client.
  std::optional<OutputFolder> folder_;
  std::optional<RemoteObject> remote_;
};

}  // namespace transcoded

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "server/daemon/jobs/call.h"
#include "server/daemon/jobs/request.h"
#include "server/daemon/jobs/services.h"
#include "server/daemon/storage/workspace.h"
#include "transcode/store/checkpoint.pb.h"
#include "transcode/worker/worker.pb.h"

namespace transcoded::jobs {

namespace stored = transcode::store;

// Takes one output's finished files to their destination: check, stage, and then commit or abort.
// Not thread-safe.
class Publisher {
 public:
  virtual ~Publisher() = default;

  // Refuses a destination that cannot be written now, to spare the job's work.
  virtual absl::Status CheckWritable() const { return absl::OkStatus(); }
  // Refuses files that must not be replaced. `input` is negative for one that is on another server.
  virtual absl::Status Check(const transcode::worker::PlanSummary& files, int input) const = 0;

  // Where the workspace should lie; null for the daemon's own disk.
  virtual const storage::OutputFolder* folder() const { return nullptr; }

  // Whether Stage already makes the files appear, for want of any other way.
  virtual bool publishes_when_staged() const { return false; }

  // Does all that can be done unseen. `files` names a folder of the workspace, and its files in the
  // order in which they should appear. The result is what Commit and Abort need, on any machine.
  virtual absl::StatusOr<stored::StagedOutput> Stage(const storage::Workspace& workspace,
                                                     stored::StagedOutput files) = 0;
  // Makes the files appear. For a durable job, any number of attempts may do so at any time.
  virtual absl::Status Commit(const storage::Workspace& workspace,
                              const stored::StagedOutput& staged) = 0;
  // Drops what was staged, and takes back as much of a commit as it can. It logs what it cannot.
  virtual void Abort(const storage::Workspace& workspace, const stored::StagedOutput& staged) = 0;
};

// What a publisher needs to know of its job. All of it must outlive the publisher.
struct PublishContext {
  const Services& services;
  Call& call;
  const v1::TranscodeStart& start;
  bool durable = false;
};

// Opens the destination, which must be under a media root or on an allowed host.
absl::StatusOr<std::unique_ptr<Publisher>> OpenPublisher(const PublishContext& context,
                                                         const JobOutput& output);

// For Check: these files, and no pattern or package.
transcode::worker::PlanSummary SummaryOfFiles(const std::vector<std::string>& names);

// For reading. `name` is a worker's word, so it is checked.
absl::StatusOr<UniqueFd> OpenFinishedFile(int folder, const std::string& name);
absl::StatusOr<UniqueFd> OpenFinishedFolder(const storage::Workspace& workspace,
                                            const std::string& name);

}  // namespace transcoded::jobs

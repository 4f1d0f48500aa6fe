#pragma once

#include <sys/stat.h>

#include <memory>
#include <optional>

#include "server/daemon/jobs/file_input.h"
#include "server/daemon/jobs/job.h"
#include "server/daemon/jobs/job_output.h"

namespace transcoded {

class PieceJournal;

absl::Status RunToEnd(Task& task, Call& call);

// Takes the input whole, runs the job's tasks, and joins and delivers their output. It leaves
// nothing behind; a durable job overrides the steps that must. Not thread-safe.
class FileJob {
 public:
  explicit FileJob(Job& job) : job_(job), input_(job.services()), destination_(job, input_) {}
  virtual ~FileJob() = default;

  absl::StatusOr<v1::TranscodeResult> Run();

 protected:
  using NewWorkspace = absl::StatusOr<std::unique_ptr<Workspace>>;

  Job& job() const { return job_; }
  const FileInput& input() const { return input_; }
  const JobOutput& destination() const { return destination_; }

  virtual absl::StatusOr<std::optional<Split>> PlanSplit() { return job_.PlanSplit(); }
  virtual NewWorkspace NewPartsWorkspace() { return destination_.NewWorkspace(); }
  virtual NewWorkspace NewOutputWorkspace() { return destination_.NewWorkspace(); }
  virtual PieceJournal* journal() { return nullptr; }

  // Gives a workspace that holds just the stills that the parts made.
  virtual NewWorkspace GatherStills(std::unique_ptr<Workspace> parts) { return parts; }

  virtual absl::Status Deliver(const Workspace& output, const v1::TranscodeResult& /*result*/) {
    return destination_.Deliver(output);
  }

 private:
  absl::Status OpenEnds();
  absl::StatusOr<v1::TranscodeResult> InspectAndRun();
  absl::Status CheckInputUnchanged() const;
  absl::Status CheckEveryStillIsThere(const v1::TranscodeResult& result) const;
  absl::StatusOr<v1::TranscodeResult> RunTasks();
  absl::StatusOr<TaskFiles> PrepareAttempt();
  absl::Status MakeOutput(Task& task, bool report_progress);
  absl::StatusOr<v1::TranscodeResult> RunSplit(const Split& split);

  Job& job_;
  FileInput input_;
  // Of a file under a media root, as it was opened.
  struct stat input_at_start_{};
  JobOutput destination_;
  std::unique_ptr<Workspace> output_;
};

inline absl::StatusOr<v1::TranscodeResult> RunFileJob(Job& job) { return FileJob(job).Run(); }

}  // namespace transcoded

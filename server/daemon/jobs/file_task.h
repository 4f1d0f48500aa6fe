#pragma once

#include <string>
#include <vector>

#include "server/daemon/jobs/further_inputs.h"
#include "server/daemon/jobs/job.h"
#include "server/daemon/jobs/job_workspaces.h"
#include "server/daemon/jobs/journal.h"

namespace transcoded::jobs {

// What the steps of a file job work with. Each outlives the steps.
struct FileJobContext {
  const Job& job;
  const FileInput& input;
  const FurtherInputs& further_inputs;
  JobWorkspaces& workspaces;
  Journal& journal;

  // An attempt's descriptors, with only the inputs so far.
  absl::StatusOr<control::TaskFiles> InputFiles() const;
};

// A task of a file job, with what it writes: each attempt makes an entry with a new name in the
// workspace of each of its outputs. Destroying it cancels it. Not thread-safe.
class FileTask {
 public:
  FileTask(const FileJobContext& context, wire::RunTask run, std::vector<int> outputs,
           schedule::Demand demand);
  FileTask(const FileTask&) = delete;
  FileTask& operator=(const FileTask&) = delete;

  // As Task's.
  absl::StatusOr<bool> Advance();
  const fleet::AttemptState& state() const { return task_.state(); }

  const std::vector<int>& outputs() const { return outputs_; }
  // Both are of the latest attempt.
  const std::string& entry() const { return entry_; }
  Seconds begun() const { return begun_; }

  // Only after success: one for each of its outputs, as the worker gave it.
  const v1::TranscodeResult& result(int position) const {
    return task_.done().result().results(position);
  }
  // The same, but the first also tells where the task ran, and why.
  std::vector<v1::TranscodeResult> ResultsWithPlacement() const;

 private:
  absl::StatusOr<control::TaskFiles> PrepareAttempt();

  const FileJobContext context_;
  const std::vector<int> outputs_;
  std::string entry_;
  Seconds begun_ = 0;
  Task task_;
};

}  // namespace transcoded::jobs

#include "server/daemon/jobs/file_task.h"

#include <utility>

#include "base/status_macros.h"
#include "server/common/control/failure.h"
#include "server/daemon/storage/files.h"

namespace transcoded::jobs {

absl::StatusOr<control::TaskFiles> FileJobContext::InputFiles() const {
  ASSIGN_OR_RETURN(control::TaskFiles files, input.ForTask());
  RETURN_IF_ERROR(further_inputs.AddTo(files));
  return files;
}

FileTask::FileTask(const FileJobContext& context, wire::RunTask run, std::vector<int> outputs,
                   schedule::Demand demand)
    : context_(context),
      outputs_(std::move(outputs)),
      task_(context.job.MakeTask(std::move(run), outputs_, std::move(demand),
                                 [this] { return PrepareAttempt(); })) {}

absl::StatusOr<bool> FileTask::Advance() {
  ASSIGN_OR_RETURN(const bool done, task_.Advance());
  if (done && task_.done().result().results_size() != std::ssize(outputs_)) {
    return Error(kInternal, "a worker did not report on each of its outputs");
  }
  return done;
}

std::vector<v1::TranscodeResult> FileTask::ResultsWithPlacement() const {
  const auto& reported = task_.done().result().results();
  std::vector<v1::TranscodeResult> results(reported.begin(), reported.end());
  for (const std::string& device : state().placed->devices) results.front().add_devices(device);
  for (const std::string& note : task_.Notes()) results.front().add_notes(control::ValidUtf8(note));
  return results;
}

absl::StatusOr<control::TaskFiles> FileTask::PrepareAttempt() {
  const std::string earlier = std::exchange(entry_, context_.workspaces.NewName());
  begun_ = SteadyNow();
  wire::RunTask& run = *task_.command().mutable_run_task();
  if (run.has_video_part()) run.mutable_video_part()->set_file_name(entry_);
  if (run.has_audio_part()) run.mutable_audio_part()->set_file_name(entry_);
  ASSIGN_OR_RETURN(control::TaskFiles files, context_.InputFiles());
  for (int i = 0; i < std::ssize(outputs_); ++i) {
    const storage::Workspace& workspace = context_.workspaces[outputs_[i]];
    if (!earlier.empty()) RETURN_IF_ERROR(workspace.Remove(earlier));
    // A part is one file, unless it is stills.
    const bool one_file =
        run.has_audio_part() ||
        (run.has_video_part() && !context_.job.plan(outputs_[i]).numbered_stills());
    ASSIGN_OR_RETURN(files[control::OutputFolderName(i)],
                     one_file ? storage::Duplicate(workspace.fd()) : workspace.MakeFolder(entry_));
    if (run.has_join()) {
      ASSIGN_OR_RETURN(files[control::kPartsFolder], storage::Duplicate(workspace.fd()));
    }
  }
  return files;
}

}  // namespace transcoded::jobs

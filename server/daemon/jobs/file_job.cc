#include "server/daemon/jobs/file_job.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/file_version.h"
#include "base/status_macros.h"
#include "server/common/system/log.h"
#include "server/daemon/jobs/split_run.h"
#include "server/daemon/storage/files.h"

namespace transcoded {

absl::Status RunToEnd(Task& task, Call& call) {
  while (true) {
    ASSIGN_OR_RETURN(const bool done, task.Advance());
    if (done) return absl::OkStatus();
    RETURN_IF_ERROR(call.Wait());
  }
}

absl::StatusOr<v1::TranscodeResult> FileJob::Run() {
  RETURN_IF_ERROR(OpenEnds());
  absl::StatusOr<v1::TranscodeResult> result = InspectAndRun();
  if (job_.start().validate_only()) return result;
  RETURN_IF_ERROR(job_.call().Interruption());
  // That explains any other failure, too.
  RETURN_IF_ERROR(CheckInputUnchanged());
  RETURN_IF_ERROR(result.status());
  RETURN_IF_ERROR(CheckEveryStillIsThere(*result));
  RETURN_IF_ERROR(Deliver(*output_, *result));
  return result;
}

absl::StatusOr<v1::TranscodeResult> FileJob::InspectAndRun() {
  Task inspection = job_.MakeInspection([this] { return input_.ForTask(); });
  RETURN_IF_ERROR(RunToEnd(inspection, job_.call()));
  RETURN_IF_ERROR(job_.AcceptInspection(inspection));
  for (const std::string& name : job_.plan_summary().file_names()) {
    RETURN_IF_ERROR(destination_.Check(name));
  }
  return job_.start().validate_only() ? job_.DryRun() : RunTasks();
}

// A remote input's version is checked with every range that is read.
absl::Status FileJob::CheckInputUnchanged() const {
  return CheckFileUnchanged(input_.fd(), input_at_start_, job_.start().input_path());
}

absl::Status FileJob::CheckEveryStillIsThere(const v1::TranscodeResult& result) const {
  if (!job_.plan_summary().numbered_stills()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(output_->fd()));
  if (std::ssize(names) == result.frames()) return absl::OkStatus();
  return Error(kOutputMismatch,
               absl::StrCat(result.frames(), " stills were made, but there are ", names.size()));
}

absl::Status FileJob::OpenEnds() {
  const v1::TranscodeStart& start = job_.start();
  RETURN_IF_ERROR(destination_.Open());
  RETURN_IF_ERROR(NamesInput(start) ? input_.Open(start, job_.call())
                                    : input_.Receive(job_.call()));
  if (!start.input_path().empty() && fstat(input_.fd(), &input_at_start_) != 0) {
    return SystemError(kInternal, "cannot examine the input");
  }
  return destination_.Check(job_.output_name());
}

absl::StatusOr<v1::TranscodeResult> FileJob::RunTasks() {
  ASSIGN_OR_RETURN(const std::optional<Split> split, PlanSplit());
  if (split) {
    absl::StatusOr<v1::TranscodeResult> result = RunSplit(*split);
    if (!Is(result.status(), kCannotSplit)) return result;
    Log(LogLevel::kInfo, "a job runs whole after all: ", result.status().message());
  }
  Task task = job_.MakeTask([this] { return PrepareAttempt(); });
  RETURN_IF_ERROR(MakeOutput(task, /*report_progress=*/true));
  return job_.ResultOf(task);
}

// For the task that makes the output files: a whole one, or a join.
absl::StatusOr<TaskFiles> FileJob::PrepareAttempt() {
  ASSIGN_OR_RETURN(output_, NewOutputWorkspace());
  ASSIGN_OR_RETURN(TaskFiles descriptors, input_.ForTask());
  ASSIGN_OR_RETURN(descriptors[OutputFolderName(0)], Duplicate(output_->fd()));
  return descriptors;
}

absl::Status FileJob::MakeOutput(Task& task, bool report_progress) {
  while (true) {
    ASSIGN_OR_RETURN(const bool done, task.Advance());
    if (output_) RETURN_IF_ERROR(output_->ChargeQuota(done));
    if (report_progress) job_.ReportProgress(task);
    if (done) return job_.call().Interruption();
    RETURN_IF_ERROR(job_.call().Wait());
  }
}

absl::StatusOr<v1::TranscodeResult> FileJob::RunSplit(const Split& split) {
  ASSIGN_OR_RETURN(std::unique_ptr<Workspace> parts, NewPartsWorkspace());
  SplitRun run(job_, input_, *parts, split, journal());
  RETURN_IF_ERROR(run.Run());
  if (job_.plan_summary().numbered_stills()) {
    v1::TranscodeResult result = run.ResultOfStills();
    // A whole task can say why.
    if (result.frames() == 0) return Error(kCannotSplit, "no part made a still");
    ASSIGN_OR_RETURN(output_, GatherStills(std::move(parts)));
    return result;
  }
  Task join = run.MakeJoin([this] { return PrepareAttempt(); });
  RETURN_IF_ERROR(MakeOutput(join, /*report_progress=*/false));
  RETURN_IF_ERROR(run.CheckNoPartIsSpoilt());
  return run.ResultWith(join);
}

}  // namespace transcoded

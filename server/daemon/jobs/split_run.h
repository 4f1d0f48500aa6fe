#pragma once

#include <list>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "server/daemon/jobs/file_task.h"
#include "server/daemon/jobs/progress.h"

namespace transcoded::jobs {

// Runs a split job's video parts, and beside them its audio parts and any outputs that are made
// whole. Each finished task goes into the journal. Destroying it cancels the rest. Not thread-safe.
class SplitRun {
 public:
  // The plan and the reporter must outlive it.
  SplitRun(const FileJobContext& context, const JobSplit& plan, ProgressReporter& progress);

  // Fails with CANNOT_SPLIT when the job must run whole instead.
  absl::Status Run();

  // For after the join: fails with CANNOT_SPLIT if a part's card has failed a test since.
  absl::Status CheckNoPartIsSuspect();

  // About the run, and no part's own.
  const v1::TranscodeResult& notes() const { return notes_; }

 private:
  struct Running {
    Running(stored::FinishedTask which, const FileJobContext& context, wire::RunTask run,
            std::vector<int> outputs, schedule::Demand demand)
        : record(std::move(which)),
          task(context, std::move(run), std::move(outputs), std::move(demand)) {}

    stored::FinishedTask record;
    FileTask task;
  };

  void Begin(int part, int output = 0);
  void StartMoreParts();
  absl::Status AdvanceTasks();
  absl::Status Record(Running& finished);
  bool IsSuspect(const stored::FinishedTask& part, const fleet::CardFailure& failure) const;
  absl::Status DropSuspectParts();
  void ReportProgress() const;

  const FileJobContext context_;
  const JobSplit& plan_;
  const schedule::Demand video_;  // Of all the video parts together.
  ProgressReporter& progress_;
  std::list<Running> running_;  // Or queued.
  std::set<int> parts_to_begin_;
  int parts_running_ = 0;
  std::map<int, Seconds> begun_;  // By part, of the tasks that this run has finished.
  v1::TranscodeResult notes_;
};

// The start of a command for any task of a split job.
wire::RunTask NewSplitTask(const Journal& journal);

}  // namespace transcoded::jobs

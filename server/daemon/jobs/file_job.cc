#include "server/daemon/jobs/file_job.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/common/system/log.h"
#include "server/daemon/jobs/dry_run.h"
#include "server/daemon/jobs/file_dates.h"
#include "server/daemon/jobs/job_publisher.h"
#include "server/daemon/jobs/join.h"
#include "server/daemon/jobs/output_overlap.h"
#include "server/daemon/jobs/remote_publisher.h"
#include "server/daemon/jobs/results.h"
#include "server/daemon/jobs/size_limits.h"
#include "server/daemon/jobs/split_run.h"

namespace transcoded::jobs {
namespace {

// The analysis travels with every task, in a packet of about 200 KiB.
constexpr size_t kMaxAnalysisBytes = 128 << 10;

struct FinishedJob {
  std::vector<FinishedOutput> outputs;
  int parts = 1;
};

class FileJob {
 public:
  FileJob(Job& job, JobPublisher& publisher, JobWorkspaces& workspaces, Journal& journal)
      : job_(job),
        publisher_(publisher),
        workspaces_(workspaces),
        journal_(journal),
        input_(job.services()) {}

  absl::StatusOr<v1::TranscodeResult> Run() {
    RETURN_IF_ERROR(OpenInput());
    if (job_.start().validate_only()) {
      RETURN_IF_ERROR(Inspect());
      if (!job_.plan(0).skipped().empty()) return Skipped(job_.plan(0).skipped());
      RETURN_IF_ERROR(FindBars());
      ASSIGN_OR_RETURN(v1::TranscodeResult result, DryRun(job_));
      job_.ReportPicture(result);
      return result;
    }
    const absl::StatusOr<FinishedJob> finished = Transcode();
    RETURN_IF_ERROR(job_.call().Interruption());
    // That explains any other failure, too.
    RETURN_IF_ERROR(input_.CheckUnchanged());
    RETURN_IF_ERROR(further_inputs_.CheckUnchanged());
    RETURN_IF_ERROR(finished.status());
    ASSIGN_OR_RETURN(const std::string skipped, ReasonToSkip(*finished));
    if (!skipped.empty()) return Skipped(skipped);
    return Publish(*finished);
  }

 private:
  absl::StatusOr<FinishedJob> Transcode() {
    RETURN_IF_ERROR(Inspect());
    if (!job_.plan(0).skipped().empty()) return FinishedJob();
    RETURN_IF_ERROR(OpenWorkspaces());
    journal_.Begin(job_, further_inputs_.VersionWith(input_.Version()));
    RETURN_IF_ERROR(FindBars());
    SizeLimits limits(job_, journal_);
    RETURN_IF_ERROR(limits.Resume());
    while (true) {
      ASSIGN_OR_RETURN(FinishedJob finished, Encode());
      ASSIGN_OR_RETURN(const bool accepted, limits.Accept(workspaces_, finished.outputs));
      if (accepted) return finished;
      RETURN_IF_ERROR(workspaces_.RemoveAll());
    }
  }

  absl::StatusOr<FinishedJob> Encode() {
    ASSIGN_OR_RETURN(std::optional<JobSplit> plan, AnalyseAndSplit());
    RETURN_IF_ERROR(journal_.Resume(job_, workspaces_, plan));
    if (!plan) return RunWhole();
    absl::StatusOr<FinishedJob> finished = RunPartsAndJoin(*plan);
    if (!ShouldRunWhole(finished.status())) return finished;
    if (!journal_.durable()) RETURN_IF_ERROR(workspaces_.RemoveAll());
    return RunWhole();
  }

  absl::Status OpenInput() {
    for (const int output : job_.AllOutputs()) RETURN_IF_ERROR(publisher_[output].CheckWritable());
    const PlanSummaries named = ExpectedFiles(job_.outputs());
    // An upload may take long.
    RETURN_IF_ERROR(CheckNoOverlap(job_.services(), job_.outputs(), named));
    const v1::TranscodeStart& start = job_.start();
    RETURN_IF_ERROR(further_inputs_.Open(job_.services(), start, job_.call()));
    RETURN_IF_ERROR(NamesInput(start) ? input_.Open(start, job_.call())
                                      : input_.Receive(job_.call()));
    for (const JobOutput& output : job_.outputs()) {
      RETURN_IF_ERROR(publisher_[output.index].Check(SummaryOfFiles({output.name}), input_.fd()));
    }
    return absl::OkStatus();
  }

  absl::Status Inspect() {
    job_.StartClock();
    return MakePlans();
  }

  absl::Status MakePlans() {
    Task inspection = job_.MakeInspection([this] { return context().InputFiles(); });
    RETURN_IF_ERROR(RunToEnd(inspection, job_.call()));
    RETURN_IF_ERROR(job_.AcceptPlans(inspection.done().inspection().plans()));
    return CheckFiles(job_.plans());
  }

  absl::Status CheckFiles(const PlanSummaries& files) const {
    for (const int output : job_.AllOutputs()) {
      RETURN_IF_ERROR(publisher_[output].Check(files[output], input_.fd()));
      for (const int further : further_inputs_.Descriptors()) {
        if (further >= 0 && publisher_[output].folder() != nullptr)
          RETURN_IF_ERROR(publisher_[output].Check(files[output], further));
      }
    }
    return CheckNoOverlap(job_.services(), job_.outputs(), files);
  }

  absl::Status OpenWorkspaces() {
    if (journal_.durable()) return absl::OkStatus();
    for (const int output : job_.AllOutputs()) {
      ASSIGN_OR_RETURN(
          std::unique_ptr<storage::Workspace> workspace,
          storage::Workspace::Temporary(job_.services().state, publisher_[output].folder()));
      workspaces_.Add(std::move(workspace));
    }
    return absl::OkStatus();
  }

  // The crop changes the outputs' sizes, and perhaps a ladder's rungs, so they are planned again.
  absl::Status FindBars() {
    if (!job_.AwaitsPicture()) return absl::OkStatus();
    if (journal_.analysis() == nullptr || !journal_.analysis()->found().has_picture()) {
      Task analysis = job_.MakeAnalysis([this] { return context().InputFiles(); });
      RETURN_IF_ERROR(RunToEnd(analysis, job_.call()));
      RETURN_IF_ERROR(journal_.RecordAnalysis(analysis.done().inspection()));
    }
    job_.SetPicture(journal_.analysis()->found().picture());
    return MakePlans();
  }

  // Only a job that would be split is worth indexing.
  absl::StatusOr<std::optional<JobSplit>> AnalyseAndSplit() {
    ASSIGN_OR_RETURN(std::optional<JobSplit> plan, SplitJob(job_, journal_.MinParts(job_)));
    if (!plan || std::ranges::none_of(job_.plans(), &wire::PlanSummary::needs_analysis))
      return plan;
    const stored::RecordedAnalysis* recorded = journal_.analysis();
    const absl::Status analysed =
        recorded != nullptr && recorded->found().has_index() ? ReuseAnalysis(*recorded) : Analyse();
    if (ShouldRunWhole(analysed)) return std::nullopt;
    RETURN_IF_ERROR(analysed);
    return SplitJob(job_, journal_.MinParts(job_));
  }

  absl::Status Analyse() {
    Task analysis = job_.MakeAnalysis([this] { return context().InputFiles(); });
    RETURN_IF_ERROR(RunToEnd(analysis, job_.call()));
    const wire::Inspection& analysed = analysis.done().inspection();
    if (analysed.analysis().ByteSizeLong() > kMaxAnalysisBytes) {
      return Error(kCannotSplit, "the analysis is too large to give to its parts");
    }
    RETURN_IF_ERROR(job_.AcceptPlans(analysed.plans()));
    return journal_.RecordAnalysis(analysed);
  }

  absl::Status ReuseAnalysis(const stored::RecordedAnalysis& recorded) {
    PlanSummaries plans = job_.plans();
    for (int i = 0; i < std::min(plans.size(), recorded.plans_size()); ++i) {
      plans[i].set_duration_us(recorded.plans(i).duration_us());
      plans[i].set_max_parts(recorded.plans(i).max_parts());
    }
    return job_.AcceptPlans(std::move(plans));
  }

  static bool ShouldRunWhole(const absl::Status& status) {
    if (!Is(status, kCannotSplit)) return false;
    Log(LogLevel::kInfo, "a job runs whole after all: ", status.message());
    return true;
  }

  absl::StatusOr<FinishedJob> RunPartsAndJoin(const JobSplit& plan) {
    SplitRun parts(context(), plan, progress_);
    RETURN_IF_ERROR(parts.Run());
    ASSIGN_OR_RETURN(std::vector<FinishedOutput> outputs, JoinParts(context(), plan));
    RETURN_IF_ERROR(parts.CheckNoPartIsSuspect());
    AddNotes(parts.notes(), outputs.front().result);
    // A call's parts need not hold the spool while its outputs travel.
    for (int i = 0; !journal_.durable() && i < std::ssize(outputs); ++i) {
      RETURN_IF_ERROR(workspaces_[i].RemoveIf(
          [&](const std::string& name) { return name != outputs[i].entry; }));
    }
    RETURN_IF_ERROR(workspaces_.ChargeQuota(/*finished=*/true));
    return FinishedJob{std::move(outputs), plan.split.parts};
  }

  absl::StatusOr<FinishedJob> RunWhole() {
    FileTask task(context(), {}, job_.AllOutputs(), job_.demand());
    while (true) {
      ASSIGN_OR_RETURN(const bool done, task.Advance());
      RETURN_IF_ERROR(workspaces_.ChargeQuota(done));
      const fleet::AttemptState& state = task.state();
      progress_.Report(state.placed.has_value(), state.frames, state.position_us / 1e6);
      if (done) break;
      RETURN_IF_ERROR(job_.call().Wait());
    }
    FinishedJob finished;
    for (v1::TranscodeResult& result : task.ResultsWithPlacement()) {
      finished.outputs.push_back({task.entry(), std::move(result)});
    }
    return finished;
  }

  // Empty if the outputs are to be published.
  absl::StatusOr<std::string> ReasonToSkip(const FinishedJob& finished) const {
    if (!job_.start().spec().only_if_smaller() || !job_.plan(0).skipped().empty())
      return job_.plan(0).skipped();
    if (input_.size() == 0) return Error(kBadInput, "the input's size is not known");
    int64_t bytes = 0;
    for (const v1::OutputFile& file : finished.outputs.front().result.files())
      bytes += file.size_bytes();
    if (bytes < input_.size()) return "";
    return absl::StrCat("the output would have ", bytes, " bytes, and the input has ",
                        input_.size());
  }

  v1::TranscodeResult Skipped(const std::string& reason) const {
    v1::TranscodeResult result;
    result.set_skipped(reason);
    result.set_input_size_bytes(input_.size());
    SetDuration(result.mutable_elapsed(), job_.Elapsed());
    return result;
  }

  absl::StatusOr<v1::TranscodeResult> Publish(const FinishedJob& finished) {
    std::vector<v1::TranscodeResult> results;
    std::vector<stored::StagedOutput> files;
    PlanSummaries made;
    for (const int i : job_.AllOutputs()) {
      const FinishedOutput& output = finished.outputs[i];
      ASSIGN_OR_RETURN(const std::vector<std::string> names,
                       ListFinishedFiles(workspaces_[i], output, job_.plan(i)));
      *made.Add() = SummaryOfFiles(names);
      files.emplace_back().set_folder(output.entry);
      *files.back().mutable_file_names() = made[i].file_names();
      results.push_back(output.result);
      if (!job_.outputs()[i].spec.keep_metadata()) continue;
      RETURN_IF_ERROR(KeepFileDates(input_, job_.start(), job_.outputs()[i], workspaces_[i],
                                    files.back(), results.back()));
    }
    RETURN_IF_ERROR(CheckFiles(made));
    v1::TranscodeResult result = UniteResults(job_, results);
    result.set_parts(finished.parts);
    job_.ReportPicture(result);
    result.set_input_size_bytes(input_.size());
    SetDuration(result.mutable_elapsed(), job_.Elapsed());
    RETURN_IF_ERROR(publisher_.Publish(workspaces_, files, result, journal_));
    return result;
  }

  FileJobContext context() const { return {job_, input_, further_inputs_, workspaces_, journal_}; }

  Job& job_;
  JobPublisher& publisher_;
  JobWorkspaces& workspaces_;
  Journal& journal_;
  FileInput input_;
  FurtherInputs further_inputs_;
  ProgressReporter progress_{job_};
};

absl::StatusOr<JobPublisher> OpenOutputs(const Job& job, bool durable) {
  RETURN_IF_ERROR(CheckUrls(job.services(), job.start(), job.outputs()));
  return JobPublisher::Open({job.services(), job.call(), job.start(), durable}, job.outputs());
}

}  // namespace

absl::StatusOr<v1::TranscodeResult> RunFileJob(Job& job) {
  ASSIGN_OR_RETURN(JobPublisher publisher, OpenOutputs(job, /*durable=*/false));
  // They borrow the publisher's folders.
  JobWorkspaces workspaces;
  Journal journal;
  return FileJob(job, publisher, workspaces, journal).Run();
}

absl::StatusOr<v1::TranscodeResult> RunFileJob(Job& job, JobWorkspaces& workspaces,
                                               Journal& journal) {
  ASSIGN_OR_RETURN(JobPublisher publisher, OpenOutputs(job, /*durable=*/true));
  return FileJob(job, publisher, workspaces, journal).Run();
}

}  // namespace transcoded::jobs

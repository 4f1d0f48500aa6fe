#include "client/cli/job_commands.h"

#include <algorithm>
#include <climits>
#include <cstdio>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "base/url.h"
#include "client/cli/commands.h"
#include "client/cli/job_file.h"
#include "client/cli/json.h"
#include "client/cli/output_folders.h"
#include "client/cli/progress_bar.h"
#include "client/cli/submit_folder.h"
#include "client/cli/text.h"
#include "client/cli/values.h"
#include "client/job_client.h"
#include "client/utf8.h"

namespace transcoded::cli {
namespace {

namespace v1 = transcode::v1;

absl::Status CheckUtf8(const JobArguments& typed) {
  std::vector<std::string> texts{typed.request_id, typed.webhook, typed.owner, typed.page_token};
  texts.insert(texts.end(), typed.labels.begin(), typed.labels.end());
  if (std::all_of(texts.begin(), texts.end(), IsUtf8)) return absl::OkStatus();
  return Error(kInvalidSpec, "labels, ids, names and URLs must be UTF-8");
}

absl::Status ParseLabels(const std::vector<std::string>& typed,
                         google::protobuf::Map<std::string, std::string>& labels) {
  for (const std::string& label : typed) {
    const size_t equals = label.find('=');
    if (equals == std::string::npos) {
      return Error(kInvalidSpec, absl::StrCat("--label ", label, ": expected NAME=VALUE"));
    }
    labels[label.substr(0, equals)] = label.substr(equals + 1);
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> ParseRetention(const std::string& typed) {
  const std::string text = absl::AsciiStrToLower(typed);
  if (int days = 0; text.ends_with('d') && absl::SimpleAtoi(absl::StripSuffix(text, "d"), &days)) {
    return absl::ToInt64Seconds(absl::Hours(24) * days);
  }
  if (const auto time = ParseTime(text); time.ok()) return absl::ToInt64Seconds(*time);
  return Error(kInvalidSpec,
               absl::StrCat("--retention ", typed, ": expected a time, such as 12h or 30d"));
}

absl::StatusOr<v1::Job::State> ParseState(absl::string_view typed) {
  std::string name = absl::AsciiStrToUpper(absl::StripAsciiWhitespace(typed));
  if (name == "CANCELED") name = "CANCELLED";
  if (v1::Job::State state{}; v1::Job::State_Parse(name, &state)) return state;
  return Error(kInvalidSpec, absl::StrCat("--state ", typed,
                                          ": expected queued, running, "
                                          "succeeded, failed or cancelled"));
}

const std::string& InputOf(const v1::Job& job) {
  const v1::TranscodeStart& start = job.transcode();
  return start.input_url().empty() ? start.input_path() : start.input_url();
}

std::vector<std::string> OutputsOf(const v1::Job& job) {
  const v1::TranscodeStart& start = job.transcode();
  std::vector<std::string> outputs{start.output_url() + start.output_path()};
  for (const v1::FurtherOutput& also : start.also()) {
    outputs.push_back(also.output_url() + also.output_path());
  }
  return outputs;
}

// "RUNNING 40%" or "FAILED BAD_INPUT".
std::string StateText(const v1::Job& job) {
  const std::string& state = v1::Job::State_Name(job.state());
  if (job.state() == v1::Job::FAILED) return state + " " + job.error().reason();
  const double duration = Seconds(job.progress().duration());
  if (duration <= 0) return state;
  const double done = std::clamp(Seconds(job.progress().position()) / duration, 0.0, 1.0);
  return absl::StrFormat("%s %d%%", state, static_cast<int>(done * 100));
}

std::string DescribeJobs(const v1::ListJobsResponse& list) {
  std::vector<std::vector<std::string>> rows{{"ID", "STATE", "CREATED", "INPUT", "OUTPUT"}};
  for (const v1::Job& job : list.jobs()) {
    rows.push_back({job.id(), StateText(job), TimeText(job.create_time()), InputOf(job),
                    absl::StrJoin(OutputsOf(job), ", ")});
  }
  return Table(rows);
}

std::string DescribeJob(const v1::Job& job) {
  std::vector<std::vector<std::string>> rows{
      {"id", job.id()},
      {"state", StateText(job)},
      {"error", job.error().message()},
      {"skipped", job.result().skipped()},
      {"input", InputOf(job)},
      {"output", absl::StrJoin(OutputsOf(job), ", ")},
      {"owner", job.owner()},
      {"request id", job.request_id()},
      {"priority", absl::StrCat(job.transcode().priority())},
      {"created", TimeText(job.create_time())},
      {"started", TimeText(job.start_time())},
      {"ended", TimeText(job.end_time())},
      {"attempts", absl::StrCat(job.attempts())},
      {"retries", job.retries() > 0 ? absl::StrCat(job.retries()) : ""},
      {"node", job.node()}};
  const std::map<std::string, std::string> labels(job.labels().begin(), job.labels().end());
  for (const auto& [name, value] : labels)
    rows.push_back({"label", absl::StrCat(name, "=", value)});
  if (job.has_webhook()) {
    const std::string state = absl::AsciiStrToLower(v1::Webhook::State_Name(job.webhook().state()));
    rows.push_back(
        {"webhook", absl::StrCat(job.webhook().url(), " ", absl::StripPrefix(state, "state_"))});
    rows.push_back({"webhook error", job.webhook().last_error()});
  }
  for (const std::string& note : job.result().notes()) rows.push_back({"note", note});
  for (const std::string& code : job.result().warnings()) rows.push_back({"warning", code});
  std::erase_if(rows, [](const auto& row) { return row[1].empty(); });
  return Table(rows);
}

class JobCommand {
 public:
  JobCommand(const Command& command, const Client& client, const CallOptions& options)
      : command_(command), typed_(command.job), client_(client), jobs_(client), options_(options) {}

  absl::Status Run() const {
    RETURN_IF_ERROR(CheckUtf8(typed_));
    switch (typed_.verb) {
      case JobArguments::Verb::kSubmit:
        return Submit();
      case JobArguments::Verb::kList:
        return typed_.id.empty() ? List() : Show();
      case JobArguments::Verb::kWatch:
        return Watch();
      case JobArguments::Verb::kCancel:
        return typed_.labels.empty() ? Cancel() : CancelByLabel();
      case JobArguments::Verb::kRetry:
        return Retry();
      case JobArguments::Verb::kPause:
      case JobArguments::Verb::kResume:
        return SetPaused(typed_.verb == JobArguments::Verb::kPause);
      case JobArguments::Verb::kDelete:
        RETURN_IF_ERROR(jobs_.Delete(typed_.id, options_));
        return PrintOutcome(command_, command_.json ? "{}\n" : "");
    }
    return Error(kInternal, "there is no such command");
  }

 private:
  absl::Status Submit() const {
    if (command_.input == "-" || command_.output == "-" || command_.start.spec().live()) {
      return Error(kInvalidSpec, "a durable job cannot use pipes or be live; use `run`");
    }
    v1::CreateJobRequest request;
    *request.mutable_transcode() = command_.start;
    request.set_request_id(typed_.request_id);
    request.set_webhook_url(typed_.webhook);
    RETURN_IF_ERROR(ParseLabels(typed_.labels, *request.mutable_labels()));
    if (!typed_.retention.empty()) {
      ASSIGN_OR_RETURN(const int64_t seconds, ParseRetention(typed_.retention));
      request.mutable_retention()->set_seconds(seconds);
    }
    if (std::error_code error; std::filesystem::is_directory(command_.input, error)) {
      if (!command_.further_outputs.empty()) {
        return Error(kInvalidSpec,
                     "a folder of videos cannot have --also; submit it once for each output");
      }
      return SubmitFolder(command_, request, client_, jobs_, options_);
    }
    if (typed_.wait || typed_.watch || typed_.force) {
      return Error(
          kInvalidSpec,
          "--wait, --watch and --force need IN to be a folder; `watch ID` waits for one job");
    }
    if (command_.start.validate_only()) {
      Command run = command_;
      run.kind = Command::Kind::kRun;
      return Execute(run, client_, options_);
    }
    request.set_create_folders(!FoldersToMake(command_).empty());
    std::vector<Location> outputs;
    for (const std::string& name : command_.Outputs()) outputs.push_back(LocateFile(name));
    ASSIGN_OR_RETURN(const v1::CreateJobResponse answer,
                     jobs_.SubmitMany(request, LocateFile(command_.input), outputs, options_));
    if (answer.existed()) {
      Remark(command_, "that request id has a job already; it is " + StateText(answer.job()));
    }
    return Print(answer.job(), Printable(answer.job().id()) + "\n");
  }

  absl::Status Show() const {
    ASSIGN_OR_RETURN(const v1::Job job, jobs_.Get(typed_.id, options_));
    if (!typed_.show_request) return Print(job, DescribeJob(job));
    ASSIGN_OR_RETURN(const std::string text, JobFileOf(job));
    return PrintOutcome(command_, text);
  }

  absl::Status List() const {
    v1::ListJobsRequest request;
    request.set_owner(typed_.owner);
    RETURN_IF_ERROR(ParseLabels(typed_.labels, *request.mutable_labels()));
    for (const std::string& states : typed_.states) {
      for (const absl::string_view name : absl::StrSplit(states, ',')) {
        ASSIGN_OR_RETURN(const v1::Job::State state, ParseState(name));
        request.add_states(state);
      }
    }
    const int limit = absl::EqualsIgnoreCase(typed_.limit, "all")
                          ? INT_MAX
                          : ParseCount(typed_.limit).value_or(0);
    if (limit == 0) return Error(kInvalidSpec, "--limit: expected a number above zero, or all");

    v1::ListJobsResponse list;
    list.set_next_page_token(typed_.page_token);
    do {
      request.set_page_token(list.next_page_token());
      request.set_page_size(limit - list.jobs_size());
      ASSIGN_OR_RETURN(const v1::ListJobsResponse page, jobs_.List(request, options_));
      list.mutable_jobs()->MergeFrom(page.jobs());
      list.set_next_page_token(page.next_page_token());
    } while (!list.next_page_token().empty() && list.jobs_size() < limit);
    RETURN_IF_ERROR(Print(list, DescribeJobs(list)));
    // A daemon of the first release has no such call, and no pause.
    if (jobs_.IsPaused(options_).value_or(false)) {
      Remark(command_, "the queue is paused; `resume` lets jobs start");
    }
    if (!list.next_page_token().empty()) {
      Remark(command_,
             "there are more: --page-token " + list.next_page_token() + ", or --limit all");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<v1::Job> Follow() const {
    if (command_.quiet || !ProgressBar::IsPossible()) return jobs_.Watch(typed_.id, {}, options_);
    ProgressBar bar;
    v1::Progress queued;
    queued.set_phase(v1::Progress::PHASE_QUEUED);
    const auto show = [&](const v1::Job& job) {
      bar.Show(job.has_progress() ? job.progress() : queued);
    };
    return jobs_.Watch(typed_.id, show, options_);
  }

  absl::Status Watch() const {
    ASSIGN_OR_RETURN(const v1::Job job, Follow());
    ASSIGN_OR_RETURN(const v1::TranscodeResult result, OutcomeOf(job));
    if (!command_.json && !command_.quiet) {
      std::fputs(DescribeResult(result, OutputsOf(job)).c_str(), stderr);
    }
    return Print(job, "");
  }

  absl::Status Cancel() const {
    ASSIGN_OR_RETURN(const v1::Job job, jobs_.Cancel(typed_.id, options_));
    if (job.state() != v1::Job::CANCELLED) {
      Remark(command_, job.has_end_time() ? "too late: the job had ended"
                                          : "too late: the job is publishing its output");
    }
    return Print(job, Printable(absl::StrCat(job.id(), " is ", StateText(job))) + "\n");
  }

  absl::Status CancelByLabel() const {
    v1::CancelJobsRequest request;
    request.set_owner(typed_.owner);
    RETURN_IF_ERROR(ParseLabels(typed_.labels, *request.mutable_labels()));
    if (request.labels().size() != typed_.labels.size())
      return Error(kInvalidSpec, "--label gives a name twice, but a job has one value for each");
    ASSIGN_OR_RETURN(const v1::CancelJobsResponse answer, jobs_.CancelByLabel(request, options_));
    return Print(answer, absl::StrCat("cancelled ", answer.cancelled(),
                                      answer.cancelled() == 1 ? " job\n" : " jobs\n"));
  }

  absl::Status Retry() const {
    ASSIGN_OR_RETURN(const v1::Job job, jobs_.Retry(typed_.id, options_));
    return Print(job, Printable(absl::StrCat(job.id(), " is ", StateText(job))) + "\n");
  }

  absl::Status SetPaused(bool paused) const {
    RETURN_IF_ERROR(paused ? jobs_.Pause(options_) : jobs_.Resume(options_));
    v1::GetQueueResponse queue;
    queue.set_paused(paused);
    return Print(queue, paused ? "the queue is paused\n" : "the queue is running\n");
  }

  absl::Status Print(const google::protobuf::Message& answer, const std::string& text) const {
    return PrintOutcome(command_, command_.json ? ToJson(answer) : text);
  }

  const Command& command_;
  const JobArguments& typed_;
  const Client& client_;
  const JobClient jobs_;
  const CallOptions& options_;
};

}  // namespace

absl::Status RunJobCommand(const Command& command, const Client& client,
                           const CallOptions& options) {
  return JobCommand(command, client, options).Run();
}

}  // namespace transcoded::cli

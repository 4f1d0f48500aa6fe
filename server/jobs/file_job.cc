#include "server/jobs/file_job.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/name_pattern.h"
#include "base/status_macros.h"
#include "server/jobs/split_run.h"
#include "server/storage/files.h"
#include "server/storage/media_roots.h"
#include "server/storage/workspace.h"
#include "server/system/log.h"

namespace transcoded {
namespace {

constexpr size_t kChunkBytes = 256 << 10;

class FileJob {
 public:
  explicit FileJob(Job& job) : job_(job), input_(job.services()) {}

  absl::StatusOr<v1::TranscodeResult> Run() {
    RETURN_IF_ERROR(OpenEnds());
    Task inspection = job_.MakeInspection([this] { return input_.Share(); });
    RETURN_IF_ERROR(RunToEnd(inspection, job_.call()));
    RETURN_IF_ERROR(job_.AcceptInspection(inspection));
    for (const std::string& name : job_.outline().file_names()) RETURN_IF_ERROR(CheckOutput(name));
    if (job_.start().validate_only()) return job_.DryRun();

    ASSIGN_OR_RETURN(const std::optional<Split> split, job_.PlanSplit());
    if (split) {
      absl::StatusOr<v1::TranscodeResult> result = RunSplit(*split);
      if (!Is(result.status(), kCannotSplit)) return Deliver(std::move(result));
      Log(LogLevel::kInfo, "a job runs whole after all: ", result.status().message());
    }
    return Deliver(RunWhole());
  }

 private:
  absl::Status OpenEnds() {
    const v1::TranscodeStart& start = job_.start();
    if (!start.input_path().empty()) RETURN_IF_ERROR(input_.Open(start.input_path()));
    if (start.has_output_path()) {
      ASSIGN_OR_RETURN(folder_, job_.services().roots.OpenFolderOf(start.output_path()));
    }
    if (start.input_path().empty()) RETURN_IF_ERROR(input_.Receive(job_.call()));
    return CheckOutput(job_.output_name());
  }

  absl::Status CheckOutput(const std::string& name) const {
    return folder_ ? CheckReplaceable(*folder_, name, input_.fd()) : absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Workspace>> NewWorkspace() const {
    StateDir& state = job_.services().state;
    return folder_ ? Workspace::Inside(*folder_, state) : Workspace::InSpool(state);
  }

  // For the task that makes the output files: a whole one, or a join.
  absl::StatusOr<std::vector<UniqueFd>> PrepareAttempt() {
    ASSIGN_OR_RETURN(output_, NewWorkspace());
    ASSIGN_OR_RETURN(std::vector<UniqueFd> descriptors, input_.Share());
    ASSIGN_OR_RETURN(descriptors.emplace_back(), Duplicate(output_->fd()));
    return descriptors;
  }

  absl::Status MakeOutput(Task& task, bool report_progress) {
    while (true) {
      ASSIGN_OR_RETURN(const bool done, task.Advance());
      if (output_) RETURN_IF_ERROR(output_->ChargeQuota(done));
      if (report_progress) job_.ReportProgress(task);
      if (done) return job_.call().Interruption();
      RETURN_IF_ERROR(job_.call().Wait());
    }
  }

  absl::StatusOr<v1::TranscodeResult> RunWhole() {
    Task task = job_.MakeTask([this] { return PrepareAttempt(); });
    RETURN_IF_ERROR(MakeOutput(task, /*report_progress=*/true));
    return job_.ResultOf(task);
  }

  absl::StatusOr<v1::TranscodeResult> RunSplit(const Split& split) {
    ASSIGN_OR_RETURN(std::unique_ptr<Workspace> parts, NewWorkspace());
    SplitRun run(job_, input_, *parts, split);
    RETURN_IF_ERROR(run.Run());
    if (job_.outline().numbered_stills()) {
      v1::TranscodeResult result = run.ResultOfStills();
      // A whole task can say why.
      if (result.frames() == 0) return Error(kCannotSplit, "no part made a still");
      output_ = std::move(parts);
      return result;
    }
    Task join = run.MakeJoin([this] { return PrepareAttempt(); });
    RETURN_IF_ERROR(MakeOutput(join, /*report_progress=*/false));
    return run.ResultWith(join);
  }

  absl::StatusOr<std::vector<std::string>> OutputNames(const v1::TranscodeResult& result) const {
    std::vector<std::string> names;
    if (!job_.outline().numbered_stills()) {
      for (const v1::OutputFile& file : result.files()) names.push_back(file.file_name());
      return names;
    }
    const std::optional<NamePattern> pattern = NamePattern::Parse(job_.outline().file_names(0));
    ASSIGN_OR_RETURN(names, ListFolder(output_->fd()));
    for (const std::string& name : names) {
      if (!pattern || !pattern->Matches(name)) {
        return Error(kInternal, "a worker made a file that is not one of the stills");
      }
    }
    std::sort(names.begin(), names.end(), [](const std::string& a, const std::string& b) {
      return a.size() != b.size() ? a.size() < b.size() : a < b;
    });
    return names;
  }

  absl::StatusOr<v1::TranscodeResult> Deliver(absl::StatusOr<v1::TranscodeResult> result) const {
    RETURN_IF_ERROR(result.status());
    ASSIGN_OR_RETURN(const std::vector<std::string> names, OutputNames(*result));
    for (const std::string& name : names) RETURN_IF_ERROR(CheckOutput(name));
    if (folder_) {
      RETURN_IF_ERROR(output_->Publish(names));
    } else {
      for (const std::string& name : names) RETURN_IF_ERROR(SendFile(*output_, name));
    }
    return result;
  }

  absl::Status SendFile(const Workspace& workspace, const std::string& name) const {
    ASSIGN_OR_RETURN(const UniqueFd file, workspace.OpenFile(name));
    for (bool first = true;; first = false) {
      std::string bytes(kChunkBytes, '\0');
      const ssize_t size = read(file.get(), bytes.data(), bytes.size());
      if (size < 0) return SystemError(kOutputFailed, "cannot read the finished output");
      if (size == 0 && !first) return absl::OkStatus();
      bytes.resize(size);
      RETURN_IF_ERROR(job_.call().Write(OutputMessage(name, std::move(bytes))));
    }
  }

  Job& job_;
  FileInput input_;
  std::optional<OutputFolder> folder_;  // Unset when the output goes back to the client.
  std::unique_ptr<Workspace> output_;
};

}  // namespace

absl::Status FileInput::Open(const std::string& path) {
  ASSIGN_OR_RETURN(file_, services_.roots.OpenInput(path));
  return absl::OkStatus();
}

absl::Status FileInput::Receive(Call& call, absl::string_view first) {
  RETURN_IF_ERROR(Append(first));
  while (true) {
    ASSIGN_OR_RETURN(std::optional<v1::TranscodeRequest> request, call.Read());
    if (!request) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::string bytes, TakeInput(*std::move(request)));
    RETURN_IF_ERROR(Append(bytes));
  }
}

absl::Status FileInput::Append(absl::string_view bytes) {
  const int64_t limit = services_.limits.max_upload_bytes;
  if (upload_.size() + std::ssize(bytes) > limit) {
    return Error(kInputOverLimit,
                 absl::StrCat("the upload is larger than ", limit, " bytes (--max-upload-size)"));
  }
  return upload_.Append(bytes);
}

absl::StatusOr<std::vector<UniqueFd>> FileInput::Share() const {
  std::vector<UniqueFd> descriptors;
  ASSIGN_OR_RETURN(descriptors.emplace_back(), Duplicate(fd()));
  return descriptors;
}

absl::Status RunToEnd(Task& task, Call& call) {
  while (true) {
    ASSIGN_OR_RETURN(const bool done, task.Advance());
    if (done) return absl::OkStatus();
    RETURN_IF_ERROR(call.Wait());
  }
}

absl::StatusOr<v1::TranscodeResult> RunFileJob(Job& job) { return FileJob(job).Run(); }

}  // namespace transcoded

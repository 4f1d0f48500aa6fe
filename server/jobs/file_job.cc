#include "server/jobs/file_job.h"

#include <list>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/storage/files.h"
#include "server/storage/media_roots.h"
#include "server/storage/workspace.h"

namespace transcoded {
namespace {

constexpr size_t kChunkBytes = 256 << 10;

// A task and the folder that its current attempt writes in.
struct Piece {
  std::unique_ptr<Workspace> workspace;
  std::optional<Task> task;  // After the workspace, so that it is cancelled before that goes.
};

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

    Piece& whole = pieces_.emplace_back();
    whole.task.emplace(job_.MakeTask([this, &whole] { return PrepareAttempt(whole); }));
    RETURN_IF_ERROR(RunPieces());
    return Join();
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

  absl::StatusOr<std::vector<UniqueFd>> PrepareAttempt(Piece& piece) const {
    StateDir& state = job_.services().state;
    ASSIGN_OR_RETURN(piece.workspace,
                     folder_ ? Workspace::Inside(*folder_, state) : Workspace::InSpool(state));
    ASSIGN_OR_RETURN(std::vector<UniqueFd> descriptors, input_.Share());
    ASSIGN_OR_RETURN(descriptors.emplace_back(), Duplicate(piece.workspace->fd()));
    return descriptors;
  }

  absl::Status RunPieces() {
    while (true) {
      bool all_done = true;
      std::vector<const Task*> tasks;
      for (Piece& piece : pieces_) {
        ASSIGN_OR_RETURN(const bool done, piece.task->Advance());
        all_done &= done;
        if (piece.workspace) RETURN_IF_ERROR(piece.workspace->ChargeQuota());
        tasks.push_back(&*piece.task);
      }
      job_.ReportProgress(tasks);
      if (all_done) return job_.call().Interruption();
      RETURN_IF_ERROR(job_.call().Wait());
    }
  }

  // A lone task's files are the job's output as they stand.
  absl::StatusOr<v1::TranscodeResult> Join() const {
    const Piece& whole = pieces_.front();
    v1::TranscodeResult result = job_.ResultOf(*whole.task);
    std::vector<std::string> names;
    for (const v1::OutputFile& file : result.files()) {
      RETURN_IF_ERROR(CheckOutput(file.file_name()));
      names.push_back(file.file_name());
    }
    if (folder_) {
      RETURN_IF_ERROR(whole.workspace->Publish(names));
    } else {
      for (const std::string& name : names) RETURN_IF_ERROR(SendFile(*whole.workspace, name));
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
  std::list<Piece> pieces_;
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

#include "server/daemon/jobs/job_output.h"

#include <algorithm>
#include <utility>

#include "base/name_pattern.h"
#include "base/package_name.h"
#include "base/status_macros.h"
#include "server/common/remote/attempts.h"
#include "server/common/remote/uploader.h"
#include "server/daemon/storage/files.h"

namespace transcoded {
namespace {

constexpr size_t kChunkBytes = 256 << 10;

ObjectUploader UploaderOf(const Job& job, const RemoteObject& target) {
  return {job.services().remote, target, [&job] { return job.call().Interruption(); }};
}

ObjectUploader::OpenFile FilesOf(const Workspace& workspace) {
  return [&workspace](const std::string& name) { return workspace.OpenFile(name); };
}

absl::Status CheckNotInput(const Services& services, const v1::TranscodeStart& start,
                           const RemoteObject& output) {
  if (start.input_url().empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const RemoteObject input,
                   RemoteObject::Parse(services.remote, start.input_url()));
  if (!output.IsSameAs(input)) return absl::OkStatus();
  return Error(kInvalidSpec, "the output " + output.label() + " is the same file as the input");
}

}  // namespace

absl::Status CheckUrls(const Services& services, const v1::TranscodeStart& start) {
  if (!start.input_url().empty()) {
    if (!start.input_path().empty()) {
      return Error(kInvalidSpec, "the input has both a path and a URL");
    }
    RETURN_IF_ERROR(
        WhileDoing("the input", RemoteObject::Parse(services.remote, start.input_url()).status()));
  }
  if (!start.has_output_url()) return absl::OkStatus();
  const absl::StatusOr<RemoteObject> output =
      RemoteObject::Parse(services.remote, start.output_url());
  if (!output.ok()) return WhileDoing("the output", output.status());
  if (!IsPlainName(output->name())) {
    return Error(kInvalidSpec, "the output " + output->label() + " has no file name");
  }
  return CheckNotInput(services, start, *output);
}

absl::Status CompleteStaged(const Services& services, const std::string& url,
                            const std::string& staged, Interrupt interrupt) {
  ASSIGN_OR_RETURN(RemoteObject target, RemoteObject::Parse(services.remote, url));
  return ObjectUploader(services.remote, std::move(target), std::move(interrupt)).Complete(staged);
}

absl::Status AbortStaged(const Services& services, const std::string& url,
                         const std::string& staged) {
  ASSIGN_OR_RETURN(RemoteObject target, RemoteObject::Parse(services.remote, url));
  return ObjectUploader(services.remote, std::move(target), absl::OkStatus).Abort(staged);
}

absl::Status JobOutput::Open() {
  RETURN_IF_ERROR(CheckUrls(job_.services(), job_.start()));
  if (job_.start().has_output_url()) {
    ASSIGN_OR_RETURN(remote_,
                     RemoteObject::Parse(job_.services().remote, job_.start().output_url()));
  }
  if (!job_.start().has_output_path()) return absl::OkStatus();
  ASSIGN_OR_RETURN(folder_, job_.services().roots.OpenFolderOf(job_.start().output_path()));
  return CheckCanWrite(*folder_, job_.output_name());
}

absl::Status JobOutput::Check(const std::string& name) const {
  if (remote_) return CheckRemote(name);
  return folder_ ? CheckReplaceable(*folder_, name, input_.fd()) : absl::OkStatus();
}

absl::Status JobOutput::CheckRemote(const std::string& name) const {
  const wire::PlanSummary& plan_summary = job_.plan_summary();
  if (remote_->is_presigned() &&
      (name != remote_->name() || plan_summary.numbered_stills() || plan_summary.packaged())) {
    return Error(kInvalidSpec,
                 "a presigned URL takes one file, and this output has several; use an s3:// URL");
  }
  return CheckNotInput(job_.services(), job_.start(), remote_->Sibling(name));
}

absl::StatusOr<std::unique_ptr<Workspace>> JobOutput::NewWorkspace() const {
  StateDir& state = job_.services().state;
  return folder_ ? Workspace::Inside(*folder_, state) : Workspace::InSpool(state);
}

absl::Status JobOutput::Deliver(const Workspace& workspace) const {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, FilesIn(workspace));
  if (folder_) return workspace.Publish(names);
  if (remote_) return UploaderOf(job_, *remote_).Upload(names, FilesOf(workspace));
  for (const std::string& name : names) RETURN_IF_ERROR(SendFile(workspace, name));
  return absl::OkStatus();
}

absl::StatusOr<std::string> JobOutput::Stage(const Workspace& workspace) const {
  if (!remote_ || !remote_->is_s3()) return "";
  ASSIGN_OR_RETURN(const std::vector<std::string> names, FilesIn(workspace));
  return UploaderOf(job_, *remote_).Stage(names, FilesOf(workspace));
}

absl::StatusOr<std::vector<std::string>> JobOutput::FilesIn(const Workspace& workspace) const {
  ASSIGN_OR_RETURN(std::vector<std::string> names, ListInOrder(workspace));
  for (const std::string& name : names) RETURN_IF_ERROR(Check(name));
  return names;
}

absl::StatusOr<std::vector<std::string>> JobOutput::ListInOrder(const Workspace& workspace) const {
  const wire::PlanSummary& plan_summary = job_.plan_summary();
  std::vector<std::string> planned(plan_summary.file_names().begin(),
                                   plan_summary.file_names().end());
  if (!plan_summary.numbered_stills() && !plan_summary.packaged()) return planned;

  const std::optional<NamePattern> stills = NamePattern::Parse(planned.front());
  ASSIGN_OR_RETURN(std::vector<std::string> names, ListFolder(workspace.fd()));
  if (plan_summary.packaged()) {
    for (const std::string& name : planned) std::erase(names, name);
  }
  for (const std::string& name : names) {
    if (plan_summary.packaged() ? !IsInPackage(name, planned.back())
                                : !stills || !stills->Matches(name)) {
      return Error(kInternal, "a worker made a file that is not part of the output");
    }
  }
  std::sort(names.begin(), names.end(), [](const std::string& a, const std::string& b) {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  });
  if (plan_summary.packaged()) names.insert(names.end(), planned.begin(), planned.end());
  return names;
}

absl::Status JobOutput::SendFile(const Workspace& workspace, const std::string& name) const {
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

}  // namespace transcoded

#include "server/daemon/jobs/remote_publisher.h"

#include <utility>

#include "base/status_macros.h"
#include "server/common/remote/attempts.h"
#include "server/common/remote/uploader.h"
#include "server/common/system/log.h"
#include "server/daemon/jobs/planned_files.h"
#include "server/daemon/storage/files.h"

namespace transcoded::jobs {
namespace {

absl::Status CheckNotInput(const Services& services, const v1::TranscodeStart& start,
                           const remote::RemoteObject& output) {
  std::vector<std::string> urls{start.input_url()};
  for (const v1::FurtherInput& further : start.inputs()) urls.push_back(further.url());
  std::erase(urls, "");
  for (const std::string& url : urls) {
    ASSIGN_OR_RETURN(const remote::RemoteObject input,
                     remote::RemoteObject::Parse(services.remote, url));
    if (output.IsSameAs(input))
      return Error(kInvalidSpec, "the output " + output.label() + " is the same file as the input");
  }
  return absl::OkStatus();
}

class RemotePublisher final : public Publisher {
 public:
  RemotePublisher(const PublishContext& context, std::string url, remote::RemoteObject target)
      : context_(context), url_(std::move(url)), target_(std::move(target)) {}

  absl::Status Check(const transcode::worker::PlanSummary& files, int /*input*/) const override {
    for (const std::string& name : files.file_names()) {
      if (target_.is_presigned() && (name != target_.name() || HasManyFiles(files))) {
        return Error(
            kInvalidSpec,
            "a presigned URL takes one file, and this output has several; use an s3:// URL");
      }
      RETURN_IF_ERROR(CheckNotInput(context_.services, context_.start, target_.Sibling(name)));
    }
    return absl::OkStatus();
  }

  // Staging takes three requests for each file, where one would do.
  bool publishes_when_staged() const override {
    return !target_.is_s3() || (!context_.durable && context_.start.also().empty());
  }

  absl::StatusOr<stored::StagedOutput> Stage(const storage::Workspace& workspace,
                                             stored::StagedOutput files) override {
    ASSIGN_OR_RETURN(const UniqueFd finished, OpenFinishedFolder(workspace, files.folder()));
    const std::vector<std::string> names(files.file_names().begin(), files.file_names().end());
    const auto open = [&](const std::string& name) {
      return OpenFinishedFile(finished.get(), name);
    };
    stored::StagedOutput staged;
    if (publishes_when_staged()) {
      RETURN_IF_ERROR(Uploader().Upload(names, open));
    } else {
      ASSIGN_OR_RETURN(*staged.mutable_uploads(), Uploader().Stage(names, open));
    }
    return staged;
  }

  absl::Status Commit(const storage::Workspace& /*workspace*/,
                      const stored::StagedOutput& staged) override {
    return staged.uploads().empty() ? absl::OkStatus() : Uploader().Complete(staged.uploads());
  }

  void Abort(const storage::Workspace& /*workspace*/, const stored::StagedOutput& staged) override {
    AbortUploads(context_.services, url_, staged);
  }

 private:
  remote::ObjectUploader Uploader() const {
    return {context_.services.remote, target_, [this] { return context_.call.Interruption(); }};
  }

  const PublishContext context_;
  const std::string url_;
  const remote::RemoteObject target_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Publisher>> OpenRemotePublisher(const PublishContext& context,
                                                               const JobOutput& output) {
  ASSIGN_OR_RETURN(remote::RemoteObject target,
                   remote::RemoteObject::Parse(context.services.remote, output.location));
  return std::make_unique<RemotePublisher>(context, output.location, std::move(target));
}

absl::Status CheckUrls(const Services& services, const v1::TranscodeStart& start,
                       const std::vector<JobOutput>& outputs) {
  if (!start.input_url().empty()) {
    if (!start.input_path().empty()) {
      return Error(kInvalidSpec, "the input has both a path and a URL");
    }
    RETURN_IF_ERROR(WhileDoing(
        "the input", remote::RemoteObject::Parse(services.remote, start.input_url()).status()));
  }
  for (const v1::FurtherInput& input : start.inputs()) {
    if (input.has_url())
      RETURN_IF_ERROR(WhileDoing(
          input.name(), remote::RemoteObject::Parse(services.remote, input.url()).status()));
  }
  for (const JobOutput& output : outputs) {
    if (output.destination != JobOutput::kUrl) continue;
    const absl::StatusOr<remote::RemoteObject> target =
        remote::RemoteObject::Parse(services.remote, output.location);
    if (!target.ok()) return WhileDoing("the output", target.status());
    if (!storage::IsPlainName(target->name())) {
      return Error(kInvalidSpec, "the output " + target->label() + " has no file name");
    }
    RETURN_IF_ERROR(CheckNotInput(services, start, *target));
  }
  return absl::OkStatus();
}

void AbortUploads(const Services& services, const std::string& url,
                  const stored::StagedOutput& staged) {
  if (staged.uploads().empty()) return;
  const absl::StatusOr<remote::RemoteObject> target =
      remote::RemoteObject::Parse(services.remote, url);
  const absl::Status status =
      target.ok()
          ? remote::ObjectUploader(services.remote, *target, absl::OkStatus).Abort(staged.uploads())
          : target.status();
  if (!status.ok()) Log(LogLevel::kWarning, "left over in S3: ", status.message());
}

}  // namespace transcoded::jobs

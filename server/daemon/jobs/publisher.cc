#include "server/daemon/jobs/publisher.h"

#include <fcntl.h>

#include "server/daemon/jobs/client_publisher.h"
#include "server/daemon/jobs/folder_publisher.h"
#include "server/daemon/jobs/remote_publisher.h"
#include "server/daemon/storage/files.h"

namespace transcoded::jobs {

absl::StatusOr<std::unique_ptr<Publisher>> OpenPublisher(const PublishContext& context,
                                                         const JobOutput& output) {
  if (output.destination == JobOutput::kFolder) return OpenFolderPublisher(context, output);
  if (output.destination == JobOutput::kUrl) return OpenRemotePublisher(context, output);
  return NewClientPublisher(context.call, output.index);
}

transcode::worker::PlanSummary SummaryOfFiles(const std::vector<std::string>& names) {
  transcode::worker::PlanSummary files;
  files.mutable_file_names()->Assign(names.begin(), names.end());
  return files;
}

absl::StatusOr<UniqueFd> OpenFinishedFile(int folder, const std::string& name) {
  if (!storage::IsPlainName(name))
    return Error(kInternal, "a worker named an output outside its folder");
  UniqueFd file(openat(folder, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!file.valid()) return SystemError(kOutputFailed, "cannot read the finished output");
  return file;
}

absl::StatusOr<UniqueFd> OpenFinishedFolder(const storage::Workspace& workspace,
                                            const std::string& name) {
  UniqueFd folder = storage::OpenFolder(workspace.fd(), name);
  if (!folder.valid()) return SystemError(kOutputFailed, "the finished output is gone");
  return folder;
}

}  // namespace transcoded::jobs

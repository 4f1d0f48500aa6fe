#include "server/daemon/jobs/file_dates.h"

#include "base/file_dates.h"
#include "base/status_macros.h"

namespace transcoded::jobs {

absl::Status KeepFileDates(const FileInput& input, const v1::TranscodeStart& start,
                           const JobOutput& output, const storage::Workspace& workspace,
                           const stored::StagedOutput& files, v1::TranscodeResult& result) {
  if (output.destination == JobOutput::kClient && start.input_url().empty())
    return absl::OkStatus();
  const struct stat* source = input.status();
  if (source == nullptr || output.destination != JobOutput::kFolder) {
    WarnOfLostDates("the input and the output are not both files", result);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const UniqueFd folder, OpenFinishedFolder(workspace, files.folder()));
  const timespec dates[] = {source->st_atim, source->st_mtim};
  for (const std::string& name : files.file_names()) {
    ASSIGN_OR_RETURN(const UniqueFd file, OpenFinishedFile(folder.get(), name));
    if (futimens(file.get(), dates) != 0) WarnOfLostDates("the file system refuses them", result);
  }
  return absl::OkStatus();
}

}  // namespace transcoded::jobs

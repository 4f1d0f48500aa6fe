#include "server/daemon/queue/job_folders.h"

#include <fcntl.h>

#include <array>
#include <climits>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "server/common/system/log.h"
#include "server/daemon/storage/files.h"

namespace transcoded::queue {
namespace {

namespace fs = std::filesystem;

// The name of an output's entry in jobs/.
std::string RecordName(const std::string& id, const jobs::JobOutput& output) {
  return output.index == 0 ? id : absl::StrCat(id, ".", output.index);
}

std::string HiddenName(const std::string& record) { return ".transcoded-job-" + record; }

}  // namespace

absl::StatusOr<JobFolders> JobFolders::Create(const jobs::Services& services,
                                              const std::string& state_dir) {
  ASSIGN_OR_RETURN(UniqueFd records,
                   storage::OpenOrMakeFolder(AT_FDCWD, state_dir + "/jobs", state_dir));
  return JobFolders(services, std::move(records));
}

absl::StatusOr<jobs::JobWorkspaces> JobFolders::Open(
    const store::JobLease& lease, const std::vector<jobs::JobOutput>& outputs) const {
  jobs::JobWorkspaces workspaces(lease.attempt);
  for (const jobs::JobOutput& output : outputs) {
    ASSIGN_OR_RETURN(std::unique_ptr<storage::Workspace> workspace, Open(lease.id, output));
    workspaces.Add(std::move(workspace));
  }
  return workspaces;
}

absl::StatusOr<std::unique_ptr<storage::Workspace>> JobFolders::Open(
    const std::string& id, const jobs::JobOutput& output) const {
  const std::string record = RecordName(id, output);
  if (output.destination != jobs::JobOutput::kFolder) {
    ASSIGN_OR_RETURN(UniqueFd parent, storage::Duplicate(records_.get()));
    ASSIGN_OR_RETURN(UniqueFd folder,
                     storage::OpenOrMakeFolder(parent.get(), record, "the state folder"));
    return storage::Workspace::Durable(services_.state, std::move(parent), std::move(folder),
                                       /*spooled=*/true);
  }
  ASSIGN_OR_RETURN(storage::OutputFolder parent, services_.roots.OpenFolderOf(output.location));
  const std::string name = HiddenName(record);
  // The record comes first, so that a crash at any point leaves nothing that the sweep misses.
  if (symlinkat((parent.path / name).c_str(), records_.get(), record.c_str()) != 0 &&
      errno != EEXIST) {
    return SystemError(kInternal, "cannot write in the daemon's state folder");
  }
  ASSIGN_OR_RETURN(UniqueFd folder, storage::OpenOrMakeFolder(parent.fd.get(), name, parent.path));
  return storage::Workspace::Durable(services_.state, std::move(parent.fd), std::move(folder),
                                     /*spooled=*/false);
}

void JobFolders::Remove(const std::string& id, const std::vector<jobs::JobOutput>& outputs) const {
  for (const jobs::JobOutput& output : outputs) {
    const std::string record = RecordName(id, output);
    absl::Status status;
    if (output.destination == jobs::JobOutput::kFolder) {
      const absl::StatusOr<storage::OutputFolder> folder =
          services_.roots.OpenFolderOf(output.location);
      if (folder.ok()) status = storage::RemoveTree(folder->fd.get(), HiddenName(record));
    }
    if (status.ok()) status = RemoveRecorded(record);
    if (!status.ok()) Log(LogLevel::kDebug, "left for the sweep: ", status.message());
  }
}

absl::Status JobFolders::Sweep(const std::function<bool(const std::string&)>& is_over) const {
  ASSIGN_OR_RETURN(const std::vector<std::string> records, storage::ListFolder(records_.get()));
  absl::Status status;
  for (const std::string& record : records) {
    const std::string id = record.substr(0, record.find('.'));
    // Only names of our own making go, in case the folder was someone's before it was ours.
    const bool ours = id.size() == 16 && id.find_first_not_of("0123456789abcdef") == id.npos &&
                      record.find_first_not_of("0123456789", id.size() + 1) == record.npos;
    if (ours && is_over(id)) status.Update(RemoveRecorded(record));
  }
  return status;
}

absl::Status JobFolders::RemoveRecorded(const std::string& record) const {
  std::array<char, PATH_MAX> target{};
  if (readlinkat(records_.get(), record.c_str(), target.data(), target.size() - 1) > 0) {
    RETURN_IF_ERROR(storage::RemoveTree(
        AT_FDCWD, fs::path(target.data()).replace_filename(HiddenName(record))));
  }
  return storage::RemoveTree(records_.get(), record);
}

}  // namespace transcoded::queue

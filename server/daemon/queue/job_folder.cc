#include "server/daemon/queue/job_folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <climits>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/publication.h"
#include "base/status_macros.h"
#include "server/common/system/log.h"
#include "server/daemon/storage/files.h"
#include "transcode/v1/service.pb.h"

namespace transcoded {
namespace {

namespace fs = std::filesystem;

std::string HiddenName(const std::string& id) { return ".transcoded-job-" + id; }

bool Exists(int folder, const std::string& name) {
  struct stat info{};
  return fstatat(folder, name.c_str(), &info, AT_SYMLINK_NOFOLLOW) == 0;
}

absl::StatusOr<UniqueFd> OpenOrMake(int parent, const std::string& name, const std::string& where) {
  const std::string what = "cannot write in " + where;
  if (mkdirat(parent, name.c_str(), 0700) != 0 && errno != EEXIST) {
    return SystemError(kOutputFailed, what);
  }
  UniqueFd folder = OpenFolder(parent, name);
  if (!folder.valid()) return SystemError(kOutputFailed, what);
  return folder;
}

// With `deep`, also what is in it.
absl::Status SyncEntry(int parent, const std::string& name, bool deep = false) {
  const UniqueFd entry(
      openat(parent, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat info{};
  // Some file systems have nothing to do for a folder, and say so with EINVAL.
  if (!entry.valid() || fstat(entry.get(), &info) != 0 ||
      (fsync(entry.get()) != 0 && !(errno == EINVAL && S_ISDIR(info.st_mode)))) {
    return SystemError(kOutputFailed, "cannot sync the job's files");
  }
  if (!deep || !S_ISDIR(info.st_mode)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<std::string> children, ListFolder(entry.get()));
  for (const std::string& child : children) RETURN_IF_ERROR(SyncEntry(entry.get(), child));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<OutputFolder> MakeFolderOf(const MediaRoots& roots, const fs::path& path) {
  absl::StatusOr<OutputFolder> folder = roots.OpenFolderOf(path);
  const fs::path missing = path.parent_path();
  if (!Is(folder.status(), kOutputFailed) || missing == path) return folder;
  ASSIGN_OR_RETURN(const OutputFolder above, MakeFolderOf(roots, missing));
  if (mkdirat(above.fd.get(), missing.filename().c_str(), 0777) != 0 && errno != EEXIST) {
    return SystemError(kOutputFailed, "cannot make the folder " + missing.string());
  }
  RETURN_IF_ERROR(SyncEntry(above.fd.get(), "."));
  return roots.OpenFolderOf(path);
}

absl::StatusOr<std::unique_ptr<Workspace>> JobFolder::Open(const std::string& name) const {
  ASSIGN_OR_RETURN(UniqueFd folder, OpenOrMake(folder_.get(), name, "the job's folder"));
  return Workspace::Borrow(state_, std::move(folder), /*spooled=*/!destination_);
}

std::string JobFolder::NewName() { return absl::StrCat(attempt_, "-", ++names_); }

bool JobFolder::Has(const std::string& name) const {
  return IsPlainName(name) && Exists(folder_.get(), name);
}

absl::Status JobFolder::Remove(const std::string& name) const {
  return RemoveTree(folder_.get(), name);
}

absl::Status JobFolder::RemoveEarlier(const std::set<std::string>& except) const {
  return RemoveMadeBefore(attempt_, except);
}

absl::Status JobFolder::RemoveAll() const { return RemoveMadeBefore(attempt_ + 1, {}); }

absl::Status JobFolder::RemoveMadeBefore(int attempt, const std::set<std::string>& except) const {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(folder_.get()));
  for (const std::string& name : names) {
    int maker = 0;
    if (absl::SimpleAtoi(name.substr(0, name.find('-')), &maker) && maker < attempt &&
        !except.contains(name)) {
      // It only takes up space, and another node may still have it open.
      if (const absl::Status status = Remove(name); !status.ok()) {
        Log(LogLevel::kDebug, status.message());
      }
    }
  }
  return absl::OkStatus();
}

absl::Status JobFolder::Sync(const std::string& name) const {
  RETURN_IF_ERROR(SyncEntry(folder_.get(), name, /*deep=*/true));
  RETURN_IF_ERROR(SyncEntry(folder_.get(), "."));
  return SyncEntry(parent_.get(), ".");
}

absl::Status JobFolder::Publish(const std::string& name,
                                const std::vector<std::string>& files) const {
  UniqueFd staged = OpenFolder(folder_.get(), name);
  if (!staged.valid() || !destination_) return Error(kOutputFailed, "the finished output is gone");
  const auto workspace = Workspace::Borrow(state_, std::move(staged), /*spooled=*/false);
  const int destination = destination_->fd.get();
  return PublishOutput(workspace->fd(), destination, files, [&] {
    for (const std::string& file : files) {
      // A playlist must not survive a power cut that its segments do not.
      if (files.size() > 1 && &file == &files.back()) RETURN_IF_ERROR(SyncEntry(destination, "."));
      const absl::Status moved = workspace->MoveOut(file, destination);
      const bool moved_by_another =
          !moved.ok() && !Exists(workspace->fd(), file) && Exists(destination, file);
      if (!moved_by_another) RETURN_IF_ERROR(moved);
    }
    return SyncEntry(destination, ".");
  });
}

absl::StatusOr<JobFolders> JobFolders::Create(const Services& services,
                                              const std::string& state_dir) {
  ASSIGN_OR_RETURN(UniqueFd records, OpenOrMake(AT_FDCWD, state_dir + "/jobs", state_dir));
  return JobFolders(services, std::move(records));
}

absl::StatusOr<JobFolder> JobFolders::Open(const JobLease& lease,
                                           const transcode::v1::TranscodeStart& start) const {
  if (!start.has_output_path()) {
    JobFolder job(services_.state, std::nullopt, lease.attempt);
    ASSIGN_OR_RETURN(job.parent_, Duplicate(records_.get()));
    ASSIGN_OR_RETURN(job.folder_, OpenOrMake(records_.get(), lease.id, "the state folder"));
    return job;
  }
  ASSIGN_OR_RETURN(OutputFolder destination, services_.roots.OpenFolderOf(start.output_path()));
  const fs::path path = destination.path / HiddenName(lease.id);
  // The record comes first, so that a crash at any point leaves nothing that the sweep misses.
  if (symlinkat(path.c_str(), records_.get(), lease.id.c_str()) != 0 && errno != EEXIST) {
    return SystemError(kInternal, "cannot write in the daemon's state folder");
  }
  ASSIGN_OR_RETURN(UniqueFd parent, Duplicate(destination.fd.get()));
  JobFolder job(services_.state, std::move(destination), lease.attempt);
  ASSIGN_OR_RETURN(job.folder_, OpenOrMake(parent.get(), path.filename(), path.parent_path()));
  job.parent_ = std::move(parent);
  return job;
}

void JobFolders::Remove(const std::string& id, const transcode::v1::TranscodeStart& start) const {
  absl::Status status;
  if (start.has_output_path()) {
    const absl::StatusOr<OutputFolder> folder = services_.roots.OpenFolderOf(start.output_path());
    if (folder.ok()) status = RemoveTree(folder->fd.get(), HiddenName(id));
  }
  if (status.ok()) status = RemoveRecorded(id);
  if (!status.ok()) Log(LogLevel::kDebug, "left for the sweep: ", status.message());
}

absl::Status JobFolders::Sweep(const std::function<bool(const std::string&)>& is_over) const {
  ASSIGN_OR_RETURN(const std::vector<std::string> ids, ListFolder(records_.get()));
  absl::Status status;
  for (const std::string& id : ids) {
    // Only names of our own making go, in case the folder was someone's before it was ours.
    const bool ours = id.size() == 16 && id.find_first_not_of("0123456789abcdef") == id.npos;
    if (ours && is_over(id)) status.Update(RemoveRecorded(id));
  }
  return status;
}

absl::Status JobFolders::RemoveRecorded(const std::string& id) const {
  std::array<char, PATH_MAX> target{};
  if (readlinkat(records_.get(), id.c_str(), target.data(), target.size() - 1) > 0) {
    RETURN_IF_ERROR(RemoveTree(AT_FDCWD, fs::path(target.data()).replace_filename(HiddenName(id))));
  }
  return RemoveTree(records_.get(), id);
}

}  // namespace transcoded

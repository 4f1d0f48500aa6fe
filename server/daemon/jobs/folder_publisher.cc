#include "server/daemon/jobs/folder_publisher.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "base/publication.h"
#include "base/status_macros.h"
#include "server/common/system/log.h"
#include "server/daemon/storage/files.h"
#include "server/daemon/storage/output_checks.h"

namespace transcoded::jobs {
namespace {

// The folder of the workspace that keeps a hard link to each file which the commit replaces. An
// empty folder in a link's place marks a file that could not be kept.
std::string ReplacedFolder(const stored::StagedOutput& staged) {
  return staged.folder() + ".replaced";
}

// Zero, with errno set, when there is no such file.
uint64_t InodeOf(int folder, const std::string& name) {
  struct stat info{};
  return fstatat(folder, name.c_str(), &info, AT_SYMLINK_NOFOLLOW) == 0 ? info.st_ino : 0;
}

class FolderPublisher final : public Publisher {
 public:
  FolderPublisher(storage::OutputFolder folder, std::string name, bool reversible)
      : folder_(std::move(folder)), name_(std::move(name)), reversible_(reversible) {}

  absl::Status CheckWritable() const override { return storage::CheckCanWrite(folder_, name_); }

  absl::Status Check(const transcode::worker::PlanSummary& files, int input) const override {
    for (const std::string& name : files.file_names())
      RETURN_IF_ERROR(storage::CheckReplaceable(folder_, name, input));
    return absl::OkStatus();
  }

  const storage::OutputFolder* folder() const override { return &folder_; }

  absl::StatusOr<stored::StagedOutput> Stage(const storage::Workspace& workspace,
                                             stored::StagedOutput files) override {
    for (const std::string& name : files.file_names()) {
      if (!storage::IsPlainName(name))
        return Error(kInternal, "a worker named an output outside its folder");
    }
    RETURN_IF_ERROR(workspace.Sync(files.folder()));
    if (!workspace.durable() && !reversible_) return files;

    // From here on, a file that is missing from the workspace counts as moved.
    ASSIGN_OR_RETURN(const UniqueFd finished, OpenFinishedFolder(workspace, files.folder()));
    for (const std::string& name : files.file_names()) {
      const uint64_t inode = InodeOf(finished.get(), name);
      if (inode == 0) return SystemError(kOutputFailed, "cannot put " + name + " in place");
      if (reversible_) files.add_inodes(inode);
    }
    // A stream may have begun since the job did, and no output should appear if this one cannot.
    if (reversible_) RETURN_IF_ERROR(CheckWritable());
    return files;
  }

  absl::Status Commit(const storage::Workspace& workspace,
                      const stored::StagedOutput& staged) override {
    ASSIGN_OR_RETURN(const UniqueFd finished, OpenFinishedFolder(workspace, staged.folder()));
    const std::vector<std::string> names(staged.file_names().begin(), staged.file_names().end());
    const auto sync = [&] {
      return workspace.durable() ? storage::SyncEntry(fd(), ".") : absl::OkStatus();
    };
    UniqueFd replaced;
    if (reversible_) {
      ASSIGN_OR_RETURN(replaced, workspace.MakeFolder(ReplacedFolder(staged)));
    }
    const auto keep = [&](const std::string& name) {
      const bool is_due = reversible_ && storage::EntryExists(finished.get(), name);
      return is_due ? KeepReplaced(name, replaced.get()) : absl::OkStatus();
    };
    // Publishing a ladder rewrites its playlists before it moves anything.
    for (const std::string& name : names) {
      if (NamesPackage(name)) RETURN_IF_ERROR(keep(name));
    }
    return PublishOutput(finished.get(), fd(), names, [&] {
      for (const std::string& name : names) {
        // A playlist must not survive a power cut that its segments do not.
        if (names.size() > 1 && &name == &names.back()) RETURN_IF_ERROR(sync());
        RETURN_IF_ERROR(keep(name));
        const absl::Status moved = Move(finished.get(), name);
        const bool moved_by_another = !moved.ok() && workspace.durable() &&
                                      !storage::EntryExists(finished.get(), name) &&
                                      storage::EntryExists(fd(), name);
        if (!moved_by_another) RETURN_IF_ERROR(moved);
      }
      return sync();
    });
  }

  // The inodes tell this job's files from those that anyone else has put in their place.
  void Abort(const storage::Workspace& workspace, const stored::StagedOutput& staged) override {
    if (staged.inodes().empty() || staged.inodes_size() != staged.file_names_size()) return;
    const UniqueFd replaced = storage::OpenFolder(workspace.fd(), ReplacedFolder(staged));
    if (!replaced.valid() && errno == ENOENT) return;  // The commit never began.
    const auto give_up = [&](const absl::Status& why) {
      Log(LogLevel::kWarning, "cannot take back ", name_, ": ", why.message());
    };
    if (!replaced.valid())
      return give_up(SystemError(kOutputFailed, "cannot find what it replaced"));
    const std::string& last = *staged.file_names().rbegin();
    absl::StatusOr<OutputLock> lock;
    if (NamesPackage(last)) {
      lock = OutputLock::ForPublishing(fd(), last);
      if (!lock.ok()) return give_up(lock.status());
    }
    const LadderBridge bridge(/*staged=*/-1, fd(), last);
    const auto needs_bridge = [&](const std::string& name) {
      return NamesPackage(name) && bridge.LeadsIntoBridge(name);
    };
    const auto is_ours = [&](int i, bool kept) {
      const std::string& name = staged.file_names(i);
      return InodeOf(fd(), name) == staged.inodes(i) || (kept && needs_bridge(name));
    };
    // With one of its files gone, the earlier output cannot be made whole.
    for (int i = 0; i < staged.file_names_size(); ++i) {
      if (storage::OpenFolder(replaced.get(), staged.file_names(i)).valid() &&
          is_ours(i, /*kept=*/true))
        return give_up(Error(kOutputFailed, "what it replaced could not be kept"));
    }
    const auto take_back = [&](int i, bool kept) {
      const std::string& name = staged.file_names(i);
      if (storage::EntryExists(replaced.get(), name) != kept || !is_ours(i, kept)) return;
      if ((kept ? renameat(replaced.get(), name.c_str(), fd(), name.c_str())
                : unlinkat(fd(), name.c_str(), 0)) != 0) {
        Log(LogLevel::kWarning, SystemError(kOutputFailed, "cannot take back " + name).message());
      }
    };
    // An earlier playlist comes back after what it lists, and a new one goes before.
    for (int i = 0; i < staged.file_names_size(); ++i) take_back(i, /*kept=*/true);
    for (int i = staged.file_names_size() - 1; i >= 0; --i) take_back(i, /*kept=*/false);
    if (lock.ok() && std::ranges::none_of(staged.file_names(), needs_bridge)) bridge.RemoveAll();
    const absl::Status synced =
        workspace.durable() ? storage::SyncEntry(fd(), ".") : absl::OkStatus();
    if (!synced.ok()) Log(LogLevel::kWarning, synced.message());
  }

 private:
  int fd() const { return folder_.fd.get(); }

  // FAT and some shares have no hard links, and Linux refuses one to another user's file. A
  // playlist that a killed process left leading into a bridge would not play once the commit
  // removes that.
  absl::Status KeepReplaced(const std::string& name, int replaced) const {
    if (storage::EntryExists(replaced, name)) return absl::OkStatus();
    struct stat old{};
    const bool found = fstatat(fd(), name.c_str(), &old, AT_SYMLINK_NOFOLLOW) == 0;
    if (found ? S_ISDIR(old.st_mode) : errno == ENOENT) return absl::OkStatus();
    const bool is_detour =
        NamesPackage(name) && LadderBridge(/*staged=*/-1, fd(), name_).LeadsIntoBridge(name);
    if ((!is_detour && linkat(fd(), name.c_str(), replaced, name.c_str(), 0) == 0) ||
        mkdirat(replaced, name.c_str(), 0700) == 0 || errno == EEXIST) {
      return absl::OkStatus();
    }
    return SystemError(kOutputFailed, "cannot put " + name + " in place");
  }

  absl::Status Move(int finished, const std::string& name) const {
    // A private file stays private when it is replaced. Some file systems have no modes to set.
    struct stat old{};
    if (fstatat(fd(), name.c_str(), &old, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(old.st_mode)) {
      ASSIGN_OR_RETURN(const UniqueFd file, OpenFinishedFile(finished, name));
      if (fchmod(file.get(), old.st_mode & 0777) != 0) {
        Log(LogLevel::kDebug, "cannot keep the permissions of ", name);
      }
    }
    if (renameat(finished, name.c_str(), fd(), name.c_str()) == 0) return absl::OkStatus();
    return SystemError(kOutputFailed, "cannot put " + name + " in place");
  }

  const storage::OutputFolder folder_;
  const std::string name_;
  const bool reversible_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Publisher>> OpenFolderPublisher(const PublishContext& context,
                                                               const JobOutput& output) {
  ASSIGN_OR_RETURN(storage::OutputFolder folder,
                   context.services.roots.OpenFolderOf(output.location));
  return std::make_unique<FolderPublisher>(std::move(folder), output.name,
                                           !context.start.also().empty());
}

}  // namespace transcoded::jobs

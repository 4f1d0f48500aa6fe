#include "server/daemon/jobs/folder_publisher.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <utility>

#include "base/publication.h"
#include "base/status_macros.h"
#include "server/common/system/log.h"
#include "server/daemon/storage/files.h"
#include "server/daemon/storage/output_checks.h"

namespace transcoded::jobs {
namespace {

// The folder of the workspace that keeps each file which the commit replaces.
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
        CopyPermissions(finished.get(), name);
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
    const LadderBridge bridge(/*staged=*/-1, fd(), *staged.file_names().rbegin());
    const auto take_back = [&](int i, bool kept) {
      const std::string& name = staged.file_names(i);
      if (storage::EntryExists(replaced.get(), name) != kept) return;
      const uint64_t inode = InodeOf(fd(), name);
      const bool ours =
          inode == staged.inodes(i) ||
          (kept && (inode == 0 || (NamesPackage(name) && bridge.LeadsIntoBridge(name))));
      if (ours && (kept ? renameat(replaced.get(), name.c_str(), fd(), name.c_str())
                        : unlinkat(fd(), name.c_str(), 0)) != 0) {
        Log(LogLevel::kWarning, SystemError(kOutputFailed, "cannot take back " + name).message());
      }
    };
    // An earlier playlist comes back after what it lists, and a new one goes before.
    for (int i = 0; i < staged.file_names_size(); ++i) take_back(i, /*kept=*/true);
    for (int i = staged.file_names_size() - 1; i >= 0; --i) take_back(i, /*kept=*/false);
    const auto needs_bridge = [&](const std::string& name) {
      return NamesPackage(name) && bridge.LeadsIntoBridge(name);
    };
    if (NamesPackage(*staged.file_names().rbegin()) &&
        std::ranges::none_of(staged.file_names(), needs_bridge)) {
      bridge.RemoveAll();
    }
    const absl::Status synced =
        workspace.durable() ? storage::SyncEntry(fd(), ".") : absl::OkStatus();
    if (!synced.ok()) Log(LogLevel::kWarning, synced.message());
  }

 private:
  int fd() const { return folder_.fd.get(); }

  // FAT and some shares have no hard links, and Linux refuses one to another user's file. Such a
  // file is moved aside just before its successor comes. A playlist must stay, so it is copied.
  absl::Status KeepReplaced(const std::string& name, int replaced) const {
    struct stat old{};
    if (storage::EntryExists(replaced, name) ||
        fstatat(fd(), name.c_str(), &old, AT_SYMLINK_NOFOLLOW) != 0 || S_ISDIR(old.st_mode) ||
        linkat(fd(), name.c_str(), replaced, name.c_str(), 0) == 0 || errno == EEXIST) {
      return absl::OkStatus();
    }
    if (NamesPackage(name) && S_ISREG(old.st_mode)) {
      const auto path = [&](int folder) {
        return absl::StrCat("/proc/self/fd/", folder, "/", name);
      };
      std::error_code error;
      if (std::filesystem::copy_file(path(fd()), path(replaced), error)) return absl::OkStatus();
      unlinkat(replaced, name.c_str(), 0);
    }
    if (renameat(fd(), name.c_str(), replaced, name.c_str()) == 0) return absl::OkStatus();
    return SystemError(kOutputFailed, "cannot put " + name + " in place");
  }

  // A private file stays private when it is replaced. Some file systems have no modes to set.
  void CopyPermissions(int finished, const std::string& name) const {
    struct stat old{};
    if (fstatat(fd(), name.c_str(), &old, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(old.st_mode))
      return;
    const absl::StatusOr<UniqueFd> file = OpenFinishedFile(finished, name);
    if (!file.ok() || fchmod(file->get(), old.st_mode & 0777) != 0) {
      Log(LogLevel::kDebug, "cannot keep the permissions of ", name);
    }
  }

  absl::Status Move(int finished, const std::string& name) const {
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

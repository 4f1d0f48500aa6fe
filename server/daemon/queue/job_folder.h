#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/daemon/jobs/services.h"
#include "server/daemon/storage/workspace.h"
#include "server/daemon/store/job_record.h"

namespace transcode::v1 {
class TranscodeStart;
}  // namespace transcode::v1

namespace transcoded {

// Like OpenFolderOf, but makes the folders that are missing.
absl::StatusOr<OutputFolder> MakeFolderOf(const MediaRoots& roots,
                                          const std::filesystem::path& path);

// One attempt's view of the folder that holds a job's parts and unpublished output until the job
// ends. An attempt that has lost its lease may still be writing there, so each attempt makes only
// names that begin with its number, and removes only earlier ones. Not thread-safe.
class JobFolder {
 public:
  JobFolder(StateDir& state, std::optional<OutputFolder> destination, int attempt)
      : state_(state), destination_(std::move(destination)), attempt_(attempt) {}

  // The folder itself, or `name` in it, which is made if need be. It outlasts the Workspace.
  absl::StatusOr<std::unique_ptr<Workspace>> Open(const std::string& name = ".") const;

  std::string NewName();
  bool Has(const std::string& name) const;
  absl::Status Remove(const std::string& name) const;
  absl::Status RemoveEarlier(const std::set<std::string>& except) const;
  // What this attempt and the earlier ones have made.
  absl::Status RemoveAll() const;

  // Makes a file, or a folder and its files, survive a power cut.
  absl::Status Sync(const std::string& name) const;

  // Moves files from the folder `name` to the destination, in order, and syncs that. Each file can
  // move only once, so any number of attempts may be doing this, at any time.
  absl::Status Publish(const std::string& name, const std::vector<std::string>& files) const;

 private:
  friend class JobFolders;

  absl::Status RemoveMadeBefore(int attempt, const std::set<std::string>& except) const;

  StateDir& state_;
  std::optional<OutputFolder> destination_;  // Unset for a URL.
  int attempt_;
  int names_ = 0;
  UniqueFd parent_;
  UniqueFd folder_;
};

// Where jobs' folders are: beside the output, where every node finds them and files can be renamed
// into place, or for a URL in the state folder's jobs/. That also has a link to each of the
// others, for the sweep. Thread-safe.
class JobFolders {
 public:
  static absl::StatusOr<JobFolders> Create(const Services& services, const std::string& state_dir);

  absl::StatusOr<JobFolder> Open(const JobLease& lease,
                                 const transcode::v1::TranscodeStart& start) const;

  // Only for a job that has ended.
  void Remove(const std::string& id, const transcode::v1::TranscodeStart& start) const;

  // Removes the folders that this node has used, of jobs that are over.
  absl::Status Sweep(const std::function<bool(const std::string& id)>& is_over) const;

 private:
  JobFolders(const Services& services, UniqueFd records)
      : services_(services), records_(std::move(records)) {}

  absl::Status RemoveRecorded(const std::string& id) const;

  const Services& services_;
  UniqueFd records_;
};

}  // namespace transcoded

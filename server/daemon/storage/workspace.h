#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"
#include "server/daemon/storage/media_roots.h"
#include "server/daemon/storage/state_dir.h"

namespace transcoded {

// A hidden folder for the output of one attempt at a task, or for a split job's parts. The
// destructor removes it with whatever was not published. Not thread-safe.
class Workspace {
 public:
  // For output that goes back to the client.
  static absl::StatusOr<std::unique_ptr<Workspace>> InSpool(StateDir& state);

  // For output that stays in `folder`, which must outlive the workspace. Being on the same file
  // system, it is published by renaming.
  static absl::StatusOr<std::unique_ptr<Workspace>> Inside(const OutputFolder& folder,
                                                           StateDir& state);

  // For a folder that has another owner, and stays. `spooled` says whether it takes from the
  // spool's quota. It cannot be published.
  static std::unique_ptr<Workspace> Borrow(StateDir& state, UniqueFd folder, bool spooled);

  Workspace(StateDir& state, int parent);
  ~Workspace();

  int fd() const { return folder_.get(); }

  // Counts what has been written so far against the spool's quota, if that is where it lies.
  // There may be thousands of files, so until the output is finished it looks only now and then.
  absl::Status ChargeQuota(bool finished = true);

  absl::StatusOr<UniqueFd> OpenFile(const std::string& name) const;

  // Moves finished files into the folder that holds the workspace, replacing older ones.
  absl::Status Publish(const std::vector<std::string>& names) const;

  // Moves one file into any folder on the same file system, in the same way.
  absl::Status MoveOut(const std::string& name, int folder) const;

 private:
  absl::Status Make(absl::string_view what);
  bool in_spool() const { return parent_ == state_.spool(); }

  StateDir& state_;
  int parent_;
  std::string name_;
  UniqueFd folder_;
  bool borrowed_ = false;
  SpoolSpace space_;
  std::chrono::steady_clock::time_point next_count_;
};

// Refuses to let output replace the input, whatever link leads to it, or anything but a file.
// `input` is negative for one that is not on this machine.
absl::Status CheckReplaceable(const OutputFolder& folder, const std::string& name, int input);

// The same for each file that a segment of this playlist or manifest could replace.
absl::Status CheckNoSegmentIsInput(const OutputFolder& folder, const std::string& playlist,
                                   int input);

// Refuses a folder that is read-only, and an output that a live stream is being written to.
absl::Status CheckCanWrite(const OutputFolder& folder, const std::string& name);

}  // namespace transcoded

#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/unique_fd.h"
#include "server/daemon/storage/media_roots.h"
#include "server/daemon/storage/state_dir.h"

namespace transcoded::storage {

// A hidden folder that holds one output's parts and unpublished files. It lies inside the output's
// folder if there is one, so that files are published by renaming. Not thread-safe.
class Workspace {
 public:
  // For a call: the destructor removes it. `folder` must outlive it; null puts it in the spool.
  static absl::StatusOr<std::unique_ptr<Workspace>> Temporary(StateDir& state,
                                                              const OutputFolder* folder);

  // For a durable job: `folder`, which is in `parent`, stays. `spooled` says whether it takes from
  // the spool's quota.
  static std::unique_ptr<Workspace> Durable(StateDir& state, UniqueFd parent, UniqueFd folder,
                                            bool spooled);

  ~Workspace();

  int fd() const { return folder_.get(); }
  bool durable() const { return durable_parent_.valid(); }

  // Each takes the name of an entry: a file, or a folder of files.
  absl::StatusOr<UniqueFd> MakeFolder(const std::string& name) const;
  bool Has(const std::string& name) const;
  absl::Status Remove(const std::string& name) const;
  absl::Status RemoveIf(absl::FunctionRef<bool(const std::string& name)> unwanted) const;
  // Makes the entry survive a power cut, if the workspace is durable.
  absl::Status Sync(const std::string& name) const;

  // Counts what has been written so far against the spool's quota, if that is where it lies.
  // There may be thousands of files, so until the output is finished it looks only now and then.
  absl::Status ChargeQuota(bool finished);

 private:
  Workspace(StateDir& state, bool spooled) : state_(state), spooled_(spooled), space_(state) {}

  StateDir& state_;
  bool spooled_;
  UniqueFd folder_;
  UniqueFd durable_parent_;
  int temporary_parent_ = -1;  // Borrowed.
  std::string temporary_name_;
  SpoolSpace space_;
  std::chrono::steady_clock::time_point next_count_;
};

}  // namespace transcoded::storage

#pragma once

#include <optional>
#include <string>

#include "base/output_lock.h"
#include "server/daemon/jobs/request.h"
#include "server/daemon/storage/files.h"
#include "server/daemon/storage/media_roots.h"

namespace transcoded::jobs {

// The folder of one of a stored channel's outputs, with the lock on the output's name. A folder may
// be missing at first, or be removed or mounted anew while the channel runs. Not thread-safe.
class ChannelFolder {
 public:
  // The roots must outlive it.
  ChannelFolder(const storage::MediaRoots& roots, JobOutput output, bool creates)
      : roots_(roots), output_(std::move(output)), creates_(creates) {}

  // Opens what the path leads to now, and returns whether that is another folder than before.
  bool Refresh();

  int output() const { return output_.index; }
  // Negative until it has been opened.
  int fd() const { return folder_.get(); }
  // Why the last Refresh found nothing to write to.
  const absl::Status& trouble() const { return trouble_; }

 private:
  absl::StatusOr<bool> Reopen();

  const storage::MediaRoots& roots_;
  const JobOutput output_;
  const bool creates_;
  UniqueFd folder_;
  OutputLock lock_;
  absl::Status trouble_;
};

}  // namespace transcoded::jobs

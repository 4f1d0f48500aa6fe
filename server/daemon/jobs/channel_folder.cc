#include "server/daemon/jobs/channel_folder.h"

#include <sys/stat.h>

#include "base/status_macros.h"

namespace transcoded::jobs {

bool ChannelFolder::Refresh() {
  const absl::StatusOr<bool> changed = Reopen();
  trouble_ = changed.status();
  return changed.value_or(false);
}

absl::StatusOr<bool> ChannelFolder::Reopen() {
  ASSIGN_OR_RETURN(storage::OutputFolder found, creates_ ? roots_.MakeFolderOf(output_.location)
                                                         : roots_.OpenFolderOf(output_.location));
  struct stat now{};
  struct stat before{};
  if (fstat(found.fd.get(), &now) == 0 && fstat(folder_.get(), &before) == 0 &&
      now.st_dev == before.st_dev && now.st_ino == before.st_ino) {
    return false;
  }
  ASSIGN_OR_RETURN(lock_, OutputLock::ForStream(found.fd.get(), output_.name));
  folder_ = std::move(found.fd);
  return true;
}

}  // namespace transcoded::jobs

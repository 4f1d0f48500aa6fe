#include "server/daemon/fleet/drain_record.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "absl/strings/str_replace.h"
#include "base/system_error.h"
#include "base/unique_fd.h"

namespace transcoded::fleet {
namespace {

// The UUID of a MIG instance may hold slashes.
std::string MarkOf(const std::string& uuid) { return absl::StrReplaceAll(uuid, {{"/", "_"}}); }

bool SyncFolder(const std::filesystem::path& path) {
  const UniqueFd folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return folder.valid() && (fsync(folder.get()) == 0 || errno == EINVAL);
}

}  // namespace

bool DrainRecord::IsDrained(const std::string& uuid) const {
  return !folder_.empty() && access((folder_ / MarkOf(uuid)).c_str(), F_OK) == 0;
}

absl::Status DrainRecord::Set(const std::string& uuid, bool drained) const {
  if (folder_.empty() || IsDrained(uuid) == drained) return absl::OkStatus();
  const std::filesystem::path mark = folder_ / MarkOf(uuid);
  const bool changed =
      drained ? (mkdir(folder_.c_str(), 0700) == 0 || errno == EEXIST) &&
                    UniqueFd(open(mark.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)).valid()
              : unlink(mark.c_str()) == 0;
  if (changed && SyncFolder(folder_) && SyncFolder(folder_.parent_path())) return absl::OkStatus();
  return SystemError(kInternal, "cannot write in " + folder_.string());
}

}  // namespace transcoded::fleet

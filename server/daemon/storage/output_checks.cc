#include "server/daemon/storage/output_checks.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "base/output_lock.h"
#include "base/status_macros.h"
#include "server/daemon/storage/files.h"

namespace transcoded::storage {

absl::Status CheckReplaceable(const OutputFolder& folder, const std::string& name, int input) {
  struct stat target{};
  if (fstatat(folder.fd.get(), name.c_str(), &target, 0) != 0) {
    return errno == ENAMETOOLONG ? SystemError(kOutputFailed, "the output") : absl::OkStatus();
  }
  struct stat source{};
  if (input >= 0 && fstat(input, &source) != 0) {
    return SystemError(kInternal, "cannot examine the input");
  }
  if (input >= 0 && source.st_dev == target.st_dev && source.st_ino == target.st_ino) {
    return Error(kInvalidSpec, "the output " + name + " is the same file as the input");
  }
  if (!S_ISREG(target.st_mode)) {
    return Error(kOutputFailed, "the output " + name + " exists and is not a regular file");
  }
  return absl::OkStatus();
}

absl::Status CheckNoSegmentIsInput(const OutputFolder& folder, const std::string& playlist,
                                   int input) {
  // A folder that can only be written to holds nothing that a client could have named.
  for (const std::string& name : ListFolder(folder.fd.get()).value_or(std::vector<std::string>())) {
    if (CouldBeSegmentOf(name, playlist)) RETURN_IF_ERROR(CheckReplaceable(folder, name, input));
  }
  return absl::OkStatus();
}

absl::Status CheckCanWrite(const OutputFolder& folder, const std::string& name) {
  if (faccessat(folder.fd.get(), ".", W_OK | X_OK, 0) != 0) {
    return SystemError(kOutputFailed, "cannot write in " + folder.path.string());
  }
  return OutputLock::CheckNotStreamedTo(folder.fd.get(), name);
}

}  // namespace transcoded::storage

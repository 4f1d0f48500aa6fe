#pragma once

#include <sys/stat.h>

#include <string>

#include "base/errors.h"
#include "base/system_error.h"

namespace transcoded {

// Fails with kInputChanged if the open file has been written to since `before` was taken of it, or
// if `path`, which may be empty, now leads to another file. One that was only moved or removed is
// still read rightly.
inline absl::Status CheckFileUnchanged(int fd, const struct stat& before, const std::string& path) {
  if (!S_ISREG(before.st_mode)) return absl::OkStatus();
  struct stat now{};
  if (fstat(fd, &now) != 0) return SystemError(kBadInput, "cannot examine the input");
  struct stat named{};
  const bool has_name = !path.empty() && stat(path.c_str(), &named) == 0;
  if (has_name && (named.st_dev != now.st_dev || named.st_ino != now.st_ino)) {
    return Error(kInputChanged, "the input was replaced while it was being read");
  }
  const auto differ = [](const timespec& a, const timespec& b) {
    return a.tv_sec != b.tv_sec || a.tv_nsec != b.tv_nsec;
  };
  // A copy can keep the size and put the modification time back, but not the change time. That also
  // moves with the file's name, owner, permissions and links.
  const bool only_content_explains = has_name && now.st_mode == before.st_mode &&
                                     now.st_uid == before.st_uid && now.st_gid == before.st_gid &&
                                     now.st_nlink == before.st_nlink;
  if (now.st_size == before.st_size && !differ(now.st_mtim, before.st_mtim) &&
      !(only_content_explains && differ(now.st_ctim, before.st_ctim))) {
    return absl::OkStatus();
  }
  return Error(kInputChanged,
               "the input was written to while it was being read; try again once it is complete");
}

}  // namespace transcoded

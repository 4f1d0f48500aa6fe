#include "client/cli/reused_names.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/unique_fd.h"
#include "client/cli/digest.h"
#include "client/cli/folder_copier.h"

namespace transcoded::cli {

namespace fs = std::filesystem;

std::string SampleOf(const fs::path& file, int64_t size) {
  constexpr int kFlags = O_RDONLY | O_NONBLOCK | O_CLOEXEC;
  // The output may be given the access time. Only the file's owner can spare that.
  UniqueFd fd(open(file.c_str(), kFlags | O_NOATIME));
  if (!fd.valid()) fd.Reset(open(file.c_str(), kFlags));
  const int64_t length = std::clamp<int64_t>(size, 0, 64 << 10);
  std::string ends(2 * length, '\0');
  if (!fd.valid() || pread(fd.get(), ends.data(), length, 0) != length ||
      pread(fd.get(), ends.data() + length, length, size - length) != length) {
    return "";
  }
  return absl::StrCat(size, " ", Digest(ends));
}

bool StillMatches(const fs::path& file, const std::string& sample) {
  int64_t size = 0;
  return absl::SimpleAtoi(sample.substr(0, sample.find(' ')), &size) &&
         SampleOf(file, size) == sample;
}

absl::Status KeepAside(const fs::path& folder, const fs::path& target, const Waiter& waiter) {
  const fs::path file = folder / target;
  for (int number = 1;; ++number) {
    const fs::path kept = folder / kReplacedFolder / absl::StrCat(number) / target;
    std::error_code error;
    if (fs::exists(fs::symlink_status(kept, error))) {
      if (HaveSameBytes(file, kept, waiter)) return absl::OkStatus();
      continue;
    }
    fs::create_directories(kept.parent_path(), error);
    if (!error) fs::create_hard_link(file, kept, error);
    return error ? CopyWhole(file, kept, waiter) : absl::OkStatus();
  }
}

}  // namespace transcoded::cli

#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <map>
#include <string>

#include "absl/time/time.h"
#include "client/cli/folder_tree.h"

namespace transcoded::cli {

// Finds the files that have stopped growing. It goes by what it sees, since a file server's clock
// may differ from this machine's. Not thread-safe.
class GrowthWatch {
 public:
  static constexpr absl::Duration kQuietTime = absl::Seconds(5);

  // Whether it has not changed for kQuietTime, and has not been taken as it now is.
  bool IsReady(const std::filesystem::path& file, absl::Time now) {
    struct stat status{};
    if (stat(file.c_str(), &status) != 0) return false;
    // A copy may set its size and its date before it writes, but not its change time.
    const absl::Time changed = absl::TimeFromTimespec(status.st_ctim);
    const std::string version = VersionOf(file);
    Sighting& seen = seen_[file];
    if (seen.version != version || seen.changed != changed) seen = {version, changed, now};
    seen.last = now;
    return !seen.taken && now - seen.since >= kQuietTime;
  }

  void MarkTaken(const std::filesystem::path& file) { seen_[file].taken = true; }

  void ForgetUnseenSince(absl::Time time) {
    std::erase_if(seen_, [&](const auto& file) { return file.second.last < time; });
  }

 private:
  struct Sighting {
    std::string version;
    absl::Time changed;
    absl::Time since;
    absl::Time last;
    bool taken = false;
  };

  std::map<std::filesystem::path, Sighting> seen_;
};

}  // namespace transcoded::cli

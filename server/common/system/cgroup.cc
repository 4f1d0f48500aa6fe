#include "server/common/system/cgroup.h"

#include <fstream>
#include <string>

#include "absl/strings/str_split.h"

namespace transcoded::system {

std::vector<std::filesystem::path> CgroupFolders(const std::filesystem::path& membership,
                                                 const std::filesystem::path& mount) {
  std::vector<std::filesystem::path> folders;
  std::ifstream lines(membership);
  for (std::string line; std::getline(lines, line);) {
    // ID:CONTROLLERS:PATH, with no controllers under cgroup v2.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    for (std::filesystem::path group = fields[2];; group = group.parent_path()) {
      folders.push_back(mount / fields[1] / group.relative_path());
      if (!group.has_relative_path()) break;
    }
  }
  return folders;
}

}  // namespace transcoded::system

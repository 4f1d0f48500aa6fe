#pragma once

#include <filesystem>
#include <vector>

namespace transcoded::system {

// The folders under `mount` of the cgroups that `membership` lists, each followed by its ancestors.
// In a container, some of them do not exist.
std::vector<std::filesystem::path> CgroupFolders(const std::filesystem::path& membership,
                                                 const std::filesystem::path& mount);

}  // namespace transcoded::system

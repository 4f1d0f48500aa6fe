#pragma once

#include <filesystem>
#include <optional>

namespace transcoded::system {

// The cores that this process may use, given its affinity and its container's CPU limit.
double UsableCores();

// The tightest CPU quota, in cores, of the cgroups listed in `membership` and their ancestors.
std::optional<double> CgroupCpuLimit(const std::filesystem::path& membership,
                                     const std::filesystem::path& mount);

}  // namespace transcoded::system

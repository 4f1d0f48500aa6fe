#include "server/common/system/cpu_limit.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "server/common/system/cgroup.h"

namespace transcoded::system {
namespace {

// Without a quota the first number is "max" (cgroup v2) or -1 (v1).
std::optional<double> QuotaOf(const std::filesystem::path& group) {
  double quota = 0;
  double period = 0;
  if (std::ifstream both(group / "cpu.max"); both) {
    both >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

}  // namespace

std::optional<double> CgroupCpuLimit(const std::filesystem::path& membership,
                                     const std::filesystem::path& mount) {
  std::optional<double> limit;
  for (const std::filesystem::path& group : CgroupFolders(membership, mount)) {
    if (const auto quota = QuotaOf(group)) limit = std::min(*quota, limit.value_or(*quota));
  }
  return limit;
}

double UsableCores() {
  cpu_set_t allowed;
  const double cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : static_cast<int>(std::thread::hardware_concurrency());
  const double limit = CgroupCpuLimit("/proc/self/cgroup", "/sys/fs/cgroup").value_or(cores);
  return std::max(1.0, std::min(cores, limit));
}

}  // namespace transcoded::system

#include "server/system/cpu_limit.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_split.h"

namespace transcoded {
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
  std::ifstream lines(membership);
  for (std::string line; std::getline(lines, line);) {
    // ID:CONTROLLERS:PATH, with no controllers under cgroup v2.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    for (std::filesystem::path group = fields[2];; group = group.parent_path()) {
      if (const auto quota = QuotaOf(mount / fields[1] / group.relative_path())) {
        limit = std::min(*quota, limit.value_or(*quota));
      }
      if (!group.has_relative_path()) break;
    }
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

}  // namespace transcoded

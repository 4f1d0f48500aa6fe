#include "server/common/system/host_memory.h"

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>
#include <utility>

#include "server/common/system/cgroup.h"

namespace transcoded::system {
namespace {

namespace fs = std::filesystem;

// What each version of cgroups calls things.
struct MemoryFiles {
  const char* limit;
  const char* throttle;  // Above it, processes crawl.
  const char* usage;
  const char* active_cache;
  const char* inactive_cache;
  const char* events;
};
constexpr MemoryFiles kCgroupVersions[] = {
    {"memory.max", "memory.high", "memory.current", "active_file", "inactive_file",
     "memory.events"},
    {"memory.limit_in_bytes", nullptr, "memory.usage_in_bytes", "total_active_file",
     "total_inactive_file", "memory.oom_control"}};

// Unset for "max" too.
std::optional<int64_t> NumberIn(const fs::path& file) {
  int64_t number = 0;
  return std::ifstream(file) >> number ? std::optional(number) : std::nullopt;
}

// From lines of "KEY NUMBER".
std::optional<int64_t> NumberIn(const fs::path& file, const char* key) {
  std::ifstream lines(file);
  int64_t number = 0;
  for (std::string word; lines >> word >> number;
       lines.ignore(std::numeric_limits<std::streamsize>::max(), '\n')) {
    if (word == key) return number;
  }
  return std::nullopt;
}

std::optional<int64_t> RoomIn(const fs::path& group, const MemoryFiles& files) {
  std::optional<int64_t> limit = NumberIn(group / files.limit);
  if (const auto throttle = files.throttle ? NumberIn(group / files.throttle) : std::nullopt) {
    limit = std::min(*throttle, limit.value_or(*throttle));
  }
  if (!limit) return std::nullopt;
  int64_t used = NumberIn(group / files.usage).value_or(0);
  for (const char* cache : {files.active_cache, files.inactive_cache, "slab_reclaimable"}) {
    used -= NumberIn(group / "memory.stat", cache).value_or(0);
  }
  return *limit - std::clamp<int64_t>(used, 0, *limit);
}

}  // namespace

HostMemory::HostMemory(fs::path proc, const fs::path& cgroup_mount)
    : proc_(std::move(proc)), groups_(CgroupFolders(proc_ / "self/cgroup", cgroup_mount)) {
  std::erase_if(groups_, [](const fs::path& group) {
    return std::ranges::none_of(kCgroupVersions, [&](const MemoryFiles& files) {
      return NumberIn(group / files.usage).has_value();
    });
  });
}

std::optional<int64_t> HostMemory::Available() const {
  const std::optional<int64_t> kibibytes = NumberIn(proc_ / "meminfo", "MemAvailable:");
  if (!kibibytes) return std::nullopt;
  int64_t available = *kibibytes << 10;
  for (const fs::path& group : groups_) {
    for (const MemoryFiles& files : kCgroupVersions) {
      available = std::min(available, RoomIn(group, files).value_or(available));
    }
  }
  return available;
}

std::optional<int64_t> HostMemory::Kills() const {
  for (const fs::path& group : groups_) {
    for (const MemoryFiles& files : kCgroupVersions) {
      if (const auto kills = NumberIn(group / files.events, "oom_kill")) return kills;
    }
  }
  return NumberIn(proc_ / "vmstat", "oom_kill");
}

}  // namespace transcoded::system

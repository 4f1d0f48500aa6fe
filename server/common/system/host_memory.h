#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

namespace transcoded::system {

// Reads how the host's memory stands for this process and its children. Thread-safe.
class HostMemory {
 public:
  explicit HostMemory(std::filesystem::path proc = "/proc",
                      const std::filesystem::path& cgroup_mount = "/sys/fs/cgroup");

  // The bytes that could still be taken, under the machine's memory and every cgroup's limit.
  // Cached files count as free. Unset when the kernel does not say.
  std::optional<int64_t> Available() const;

  // How many processes the kernel has killed for memory: in our cgroup, or else on the machine.
  std::optional<int64_t> Kills() const;

 private:
  std::filesystem::path proc_;
  std::vector<std::filesystem::path> groups_;  // Those that account for memory, innermost first.
};

}  // namespace transcoded::system

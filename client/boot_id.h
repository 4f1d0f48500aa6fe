#pragma once

#include <fstream>
#include <string>

namespace transcoded {

// Tells this machine's inode numbers from another's.
inline std::string BootId() {
  std::string id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
  return id;
}

}  // namespace transcoded

#pragma once

#include <sys/utsname.h>
#include <unistd.h>

#include <string>

#include "absl/strings/str_cat.h"

namespace transcoded::queue {

inline std::string HostName() {
  utsname system{};
  return uname(&system) == 0 ? system.nodename : "unknown";
}

// What the API calls this daemon.
inline std::string NodeName() { return absl::StrCat(HostName(), ":", getpid()); }

}  // namespace transcoded::queue

#pragma once

#include <string>

namespace transcoded::jobs {

// Who made a call. Without authentication, everyone is the same nameless admin.
struct Identity {
  std::string name;
  bool admin = true;
  // The most jobs that it may run at once; zero is no limit.
  int max_jobs = 0;
};

}  // namespace transcoded::jobs

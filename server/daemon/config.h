#pragma once

#include <string>
#include <variant>
#include <vector>

#include "server/common/system/log.h"
#include "server/daemon/access/options.h"
#include "server/daemon/fleet/options.h"
#include "server/daemon/jobs/services.h"
#include "server/daemon/play/options.h"
#include "server/daemon/queue/options.h"
#include "server/daemon/storage/state_dir.h"

namespace transcoded::daemon {

inline constexpr int kExitFailure = 1;
inline constexpr int kExitUsage = 2;

struct Config {
  std::vector<std::string> listen;
  std::string http;
  std::vector<std::string> http_allowed_origins;
  play::PlayOptions play;
  std::string state_dir;
  std::vector<std::string> media_roots;
  std::vector<std::string> gpus;
  bool gpus_on_demand = false;
  int max_open_calls = 4096;
  Seconds grace_period = 30;
  LogLevel log_level = LogLevel::kInfo;
  LogFormat log_format = LogFormat::kText;
  access::AccessOptions access;
  fleet::FleetOptions fleet;
  jobs::JobLimits jobs;
  queue::QueueOptions queue;
  storage::SpoolLimits spool;
  remote::RemoteOptions remote;
};

// Reads the flags and the config file. After printing help, the version or an error, returns the
// exit status instead.
std::variant<Config, int> ReadConfig(int argc, char** argv);

}  // namespace transcoded::daemon

#pragma once

#include <string>
#include <variant>
#include <vector>

#include "server/access/options.h"
#include "server/fleet/options.h"
#include "server/jobs/services.h"
#include "server/queue/options.h"
#include "server/storage/state_dir.h"
#include "server/system/log.h"

namespace transcoded {

inline constexpr int kExitFailure = 1;
inline constexpr int kExitUsage = 2;

struct Config {
  std::vector<std::string> listen;
  std::string http;
  std::string state_dir;
  std::vector<std::string> media_roots;
  std::vector<std::string> gpus;
  bool gpus_on_demand = false;
  int max_open_calls = 4096;
  Seconds grace_period = 30;
  LogLevel log_level = LogLevel::kInfo;
  LogFormat log_format = LogFormat::kText;
  AccessOptions access;
  FleetOptions fleet;
  JobLimits jobs;
  QueueOptions queue;
  SpoolLimits spool;
  RemoteOptions remote;
};

// Reads the flags and the config file. After printing help, the version or an error, returns the
// exit status instead.
std::variant<Config, int> ReadConfig(int argc, char** argv);

}  // namespace transcoded

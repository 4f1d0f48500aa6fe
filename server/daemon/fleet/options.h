#pragma once

#include <string>

#include "server/daemon/schedule/work.h"

namespace transcoded::fleet {

struct FleetOptions {
  // Run as `worker_program --worker`. This name still finds the running binary after an upgrade
  // has replaced the file.
  std::string worker_program = "/proc/self/exe";
  std::string drained_folder;  // Where drains are remembered; may be empty.
  double cores = 1;
  int max_queued = 100'000;

  // Passed on to the workers.
  int max_picture_side = 8192;
  int max_tracks = 128;
  int max_renditions = 16;
  Seconds idle_release = 30;

  Seconds start_timeout = 30;
  Seconds hang_timeout = 15;
  Seconds software_hang_timeout = 600;
  int quarantine_after = 3;
  Seconds self_test_interval = 5;
  // Of each feature of each card, in the background.
  bool self_test = true;
};

struct Gpu {
  int number = 0;  // N of "gpu:N".
  std::string uuid;
  std::string name;
};

}  // namespace transcoded::fleet

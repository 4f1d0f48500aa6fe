#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/unique_fd.h"
#include "server/daemon/schedule/work.h"

namespace transcoded::fleet {

// Collects processes that were told to end. One stuck in the driver may never, so nothing waits on
// it for long. Not thread-safe.
class Reaper {
 public:
  Reaper() = default;
  Reaper(const Reaper&) = delete;
  Reaper& operator=(const Reaper&) = delete;
  ~Reaper();

  // The process is killed if it is still there after `grace`.
  void Add(pid_t pid, Seconds grace);
  void Poll();

 private:
  struct Ending {
    pid_t pid;
    Seconds kill_at;
    bool killed = false;
  };
  std::vector<Ending> ending_;
};

struct SpawnedWorker {
  pid_t pid = 0;  // To be handed to a Reaper.
  UniqueFd socket;
};

enum class WorkerRole { kTasks, kGpuLister, kChannel, kGateway };

// The kernel kills the worker when the calling thread ends, so none can outlive the daemon.
absl::StatusOr<SpawnedWorker> SpawnWorker(const std::string& program, WorkerRole role);

}  // namespace transcoded::fleet

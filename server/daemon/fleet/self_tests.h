#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "server/daemon/fleet/self_test_run.h"
#include "server/daemon/fleet/worker_supervisor.h"

namespace transcoded::fleet {

// Has each GPU that serves prove itself, in the background and one at a time, so that at most one
// NVENC session is taken from the jobs. No call blocks. Not thread-safe.
class SelfTests {
 public:
  // All three must outlive this.
  SelfTests(const FleetOptions& options, Reaper& reaper, std::deque<WorkerSupervisor>& supervisors)
      : options_(options), reaper_(reaper), supervisors_(supervisors) {}

  void Step(const schedule::MachineLoad& machine, Seconds now);
  std::optional<pollfd> interest() const;

  // A job was refused a session or memory that this device draws on, so its test stops, to go on
  // later. Returns whether a test may have been in the way.
  bool GiveWay(schedule::DeviceIndex device, Seconds now);

  // While `doctor` runs the same tests. Calls nest.
  void Suspend();
  void Resume() { --suspensions_; }

 private:
  bool IsDue(const schedule::DeviceLoad& device, schedule::DeviceIndex index, Seconds now) const;

  const FleetOptions& options_;
  Reaper& reaper_;
  std::deque<WorkerSupervisor>& supervisors_;
  std::optional<SelfTestRun> running_;
  schedule::DeviceIndex device_ = schedule::kCpuDevice;
  // For a card whose last test could not be finished.
  struct Retry {
    Seconds not_before = schedule::kLongAgo;
    int unfinished = 0;
    std::string suspect;
  };
  std::map<schedule::DeviceIndex, Retry> retries_;
  Seconds gave_way_at_ = schedule::kLongAgo;
  int suspensions_ = 0;
};

}  // namespace transcoded::fleet

#pragma once

#include <deque>
#include <string>

#include "server/daemon/fleet/attempt.h"
#include "server/daemon/fleet/worker_supervisor.h"
#include "server/daemon/schedule/scheduler.h"

namespace transcoded::fleet {

// Puts the scheduler's decisions into words. A view of its arguments, made when needed.
struct Explainer {
  const std::deque<WorkerSupervisor>& supervisors;  // By DeviceIndex.
  const schedule::MachineLoad& machine;
  const std::string& why_no_gpu;
  bool knows_gpus;  // False while no job has been worth starting them for.

  ExplainedPlacement Explain(const schedule::Demand& demand,
                             const schedule::Placement& placement) const;

  // Names the device behind a DEVICE_UNAVAILABLE; any other status passes through.
  absl::Status Explain(const schedule::Demand& demand, const absl::Status& refusal) const;
};

}  // namespace transcoded::fleet

#pragma once

// The devices and routes that a task could use.

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/daemon/schedule/load.h"

namespace transcoded::schedule {

// How much of each engine, and of the cores, live streams may reserve.
inline constexpr double kLiveFraction = 0.9;

// A task that wants a device.
struct Demand {
  Work work;
  std::optional<DeviceIndex> device;  // Unset leaves the choice to the scheduler.
  std::optional<DeviceIndex> decode_device;
  std::vector<DeviceIndex> avoid;  // Where it has failed; used again only for want of another GPU.
  int max_sessions = kMaxEncodes;
  bool live = false;
  bool own_worker = false;
  int priority = 0;    // Higher goes first.
  std::string client;  // Those of equal priority take turns.
  bool remote_input = false;
  int preemptions = 0;         // After one it preempts no other, or two could do so for ever.
  double footprint_scale = 1;  // Above 1 once the estimate of its host memory has proved too low.
  TaskRole role = TaskRole::kWhole;
  // It keeps to a GPU after losing NVDEC, so that it is scaled exactly as the job's other parts
  // are.
  bool stays_on_gpu = false;
  int threads = 0;                   // Zero leaves it to the scheduler.
  std::optional<Encoders> encoders;  // When set, it uses exactly these, except for JPEG.
  bool prefers_cuda = false;         // To NVENC, which has no session for it.
};

// The ways in which a task may run. Empty while it should wait for a device to start; an error
// when a device that it needs is out of service, INVALID_SPEC when none has the encoder that the
// client named, or CANNOT_SPLIT when none has the encoders of the other parts.
absl::StatusOr<std::vector<PlacementOption>> ListOptions(const MachineLoad& machine,
                                                         const Demand& demand, Seconds now);

// If `option` finds NVENC's sessions all in use: the same with the CUDA encoder in NVENC's place,
// where that is possible.
std::optional<PlacementOption> OverflowOf(const MachineLoad& machine, const Demand& demand,
                                          const PlacementOption& option, Seconds now);

// For a live task, which cannot wait for the CUDA cores: `option` with software in their place,
// unless they were asked for.
std::optional<PlacementOption> LiveOverflowOf(const MachineLoad& machine, const Demand& demand,
                                              const PlacementOption& option, Seconds now);

// Whether a GPU is about to say what it can do.
bool IsCardExpected(const MachineLoad& machine, Seconds now);

}  // namespace transcoded::schedule

#pragma once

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

// What a claim finds too little of, among the things that tasks hold until they end.
enum class Shortage { kNone, kDeviceMemory, kSessions, kHostMemory };

// `claim` must come from a Placer's choice, so that its host memory is known.
Shortage ShortageOf(const MachineLoad& machine, const ResourceClaim& claim, Seconds now);

// Chooses among the claims that a task could make, for one pass over the queue from its front. Not
// thread-safe.
class Placer {
 public:
  struct Choice {
    ResourceClaim claim;
    int threads = 1;
    Seconds time = 0;  // To the finish, any wait included.
  };

  // `queue_delay` is how long the `queued` tasks would keep the machine busy.
  Placer(const MachineLoad& machine, Seconds now, size_t queued, Seconds queue_delay);

  // The claim to start now. None when all devices are full, or when waiting would finish sooner.
  std::optional<Choice> Choose(const std::vector<ResourceClaim>& claims);

  // The claim that would finish first if the task were next in line for room.
  Choice BestAfterWaiting(const std::vector<ResourceClaim>& claims) const;

  // The claims that could start now if it were not for a Shortage, the soonest to finish first.
  std::vector<Choice> ListShort(const std::vector<ResourceClaim>& claims) const;

  // Closes what a task lacks to those behind it, or a large task would starve.
  void KeepRoomFor(const std::vector<Choice>& short_choices);

 private:
  bool HasPlace(const ResourceClaim& claim) const;
  bool HasRoom(const ResourceClaim& claim) const;
  bool HasTime(const ResourceClaim& claim) const;
  bool HasBatchTime(const ResourceClaim& claim, Resource resource) const;
  bool DelaysTheEnd(const ResourceClaim& claim) const;
  bool IsPreferred(const PlacementOption& option, const PlacementOption& other) const;
  int WantedThreads(const ResourceClaim& claim) const;
  int Threads(const ResourceClaim& claim) const;
  Choice Estimate(const ResourceClaim& claim) const;

  const MachineLoad& machine_;
  Seconds now_;
  size_t queued_;
  Seconds queue_delay_;
  Seconds horizon_;  // When all the work would end, were it spread evenly.
  // What a task further ahead is waiting for.
  bool sessions_awaited_ = false;
  bool host_memory_awaited_ = false;
  bool time_awaited_ = false;
  std::vector<bool> memory_awaited_;
  std::vector<Choice> open_;  // Kept only for its allocation.
};

}  // namespace transcoded::schedule

#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "server/daemon/schedule/cost.h"
#include "server/daemon/schedule/host_footprint.h"
#include "server/daemon/schedule/route.h"
#include "server/daemon/schedule/work.h"

namespace transcoded::schedule {

// Devices are numbered in the order they were added, after the CPU.
using DeviceIndex = int;
inline constexpr DeviceIndex kCpuDevice = 0;

inline constexpr Seconds kLongAgo = -std::numeric_limits<Seconds>::infinity();

// A task that takes less than this alone is brief.
inline constexpr Seconds kBriefTask = 2;

enum class Availability { kStarting, kServing, kOut };

enum class TaskRole {
  kWhole,
  kPart,       // A time range of a split job's video.
  kAuxiliary,  // Its analysis, its audio or its join, which the video must not hold up.
  kSegment,    // One that is played on demand. It waits for no batch task, unless for its memory.
};

// A decoder waits between pictures, so it takes this many tasks to keep an engine busy.
inline constexpr double kTasksPerDecoder = 2;
// So does the CUDA encoder, while the host codes what it has made: parts claim its cores twice
// over.
inline constexpr double kCudaOverbooking = 2;

// One way to run a task: on which device, by which route, at what cost.
struct PlacementOption {
  DeviceIndex device = kCpuDevice;
  DeviceIndex decode_device = kCpuDevice;  // Differs only for a task across two GPUs.
  Route route;
  Cost cost;
  TaskRole role = TaskRole::kWhole;
  int threads = 0;  // Zero leaves it to the placer.
  HostFootprint footprint;
};

// An option's use of the machine while it runs.
struct ResourceClaim {
  PlacementOption option;
  PerResource seconds{};  // The cost, corrected by what has been learned.
  PerResource usage{};    // The units that it keeps busy, given one thread and no competition.
  Resource bottleneck = kCores;
  int64_t host_bytes = 0;  // Set once its threads are chosen.
  bool live = false;
  bool brief = false;
  bool own_worker = false;

  // How long its CUDA encodes take on an idle card.
  Seconds CudaTime() const;
};

// The engines of one kind on one GPU, its multiprocessors, or the machine's cores.
struct ResourcePool {
  double units = 0;
  double foreign = 0;   // The fraction that other programs use.
  double slowness = 1;  // True costs over first estimates.

  // Sums of the running tasks' usage.
  double load = 0;
  double lasting_load = 0;  // Without the brief tasks.
  double live_load = 0;

  Seconds backlog = 0;  // The running tasks' unfinished work, on one unit.
  Seconds longest = 0;  // The most of that in any one task.

  double capacity() const {
    // Engines are shared fairly, so a card that others keep full still gives us a part.
    constexpr double kLeastFraction = 0.1;
    return std::max(units, 1.0) * std::max(kLeastFraction, 1 - foreign);
  }
};

// A limit learned from a refusal. It lapses, because its cause may be another program.
struct LearnedLimit {
  int64_t value = 0;
  Seconds until = kLongAgo;

  bool Allows(int64_t amount, Seconds now) const { return now >= until || amount <= value; }
};

struct DeviceLoad {
  std::optional<Card> card;  // Unknown until its first worker is ready.
  Availability availability = Availability::kStarting;
  Seconds availability_since = 0;
  ResourcePool nvdec;
  ResourcePool nvenc;
  ResourcePool cuda_cores;
  int tasks = 0;
  int stalled_tasks = 0;  // Those among them that are waiting for the network.
  int own_workers = 0;
  int sessions = 0;
  int64_t memory_bytes = 0;   // Leased.
  int64_t memory_budget = 0;  // What was free when it last ran nothing.
  LearnedLimit memory_limit;
  uint64_t last_turn = 0;  // Rises with each placement, so that equal devices take turns.
  Seconds last_active = kLongAgo;

  int working_tasks() const { return tasks - stalled_tasks; }
};

// The host's memory, in bytes.
struct HostMemoryLoad {
  int64_t budget = std::numeric_limits<int64_t>::max() / 2;
  int64_t leased = 0;
  int64_t leased_live = 0;
};

// The scheduler's picture of the machine. Not thread-safe.
struct MachineLoad {
  std::vector<DeviceLoad> devices;
  ResourcePool cores;
  int capped_sessions = 0;  // Leased on the cards that share the session cap.
  LearnedLimit session_cap;
  // Until then that cap is due to sessions that no task holds, which are being closed.
  Seconds sessions_being_freed = kLongAgo;
  // Until then batch tasks open no capped session, so that a live one finds those that it has
  // freed.
  Seconds sessions_kept_for_live = kLongAgo;
  HostMemoryLoad host_memory;

  const ResourcePool& pool(const PlacementOption& option, Resource resource) const {
    if (resource == kCores) return cores;
    if (resource == kCudaCores) return devices[option.device].cuda_cores;
    return resource == kNvdec ? devices[option.decode_device].nvdec : devices[option.device].nvenc;
  }
  ResourcePool& pool(const PlacementOption& option, Resource resource);

  int CappedSessionsOf(const PlacementOption& option) const {
    return devices[option.device].card->shares_session_cap ? option.cost.sessions : 0;
  }

  bool LacksSessions(const PlacementOption& option, Seconds now) const {
    const int sessions = CappedSessionsOf(option);
    return sessions > 0 && !session_cap.Allows(capped_sessions + sessions, now);
  }

  // Adds the part of a claim's work that is `left` to the backlogs.
  void AddBacklog(const ResourceClaim& claim, double left);

  // The time that `work` would take, spread over every serving encoder.
  Seconds Spread(Seconds work) const;

  ResourceClaim MakeClaim(const PlacementOption& option, bool live, bool own_worker) const;

  // Books a claim, or with a sign of -1 releases it.
  void Book(const ResourceClaim& claim, int sign);

  // A booked claim gives up its engines and cores, or takes them back. It must have them when it is
  // released.
  void SetStalled(const ResourceClaim& claim, bool stalled);

  // How long each stage would take if the load stayed as it is. `booked` says whether that load
  // includes the claim.
  PerResource StageTimes(const ResourceClaim& claim, int threads, bool booked) const;

 private:
  void BookTime(const ResourceClaim& claim, int sign);
};

// The stages overlap, so the slowest sets the pace.
Resource Slowest(const PerResource& times);
inline Seconds RunTime(const PerResource& times) { return kTaskOverhead + times[Slowest(times)]; }

}  // namespace transcoded::schedule

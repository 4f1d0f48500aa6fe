#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "server/daemon/schedule/scheduler.h"
#include "transcode/v1/device.pb.h"

namespace transcoded::fleet {

struct WaitHistogram {
  static constexpr std::array<Seconds, 10> kBounds = {0.01, 0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600};

  void Add(Seconds wait);

  // Not cumulative. The last is for waits above every bound.
  std::array<uint64_t, kBounds.size() + 1> counts{};
  Seconds sum = 0;
};

struct DeviceStatistics {
  transcode::v1::Device device;
  // From 0 to 1, other programs included. Unset without NVML, or without a worker.
  std::optional<double> decoder_busy;
  std::optional<double> encoder_busy;
  int64_t frames = 0;
  std::map<std::string, int64_t> failed_tasks;   // By reason.
  std::map<std::string, int64_t> driver_faults;  // By kind.
};

// What the fleet has done since the daemon started, and how it stands. Not thread-safe.
struct FleetStatistics {
  // Counts the stages that a starting task runs in software without having been asked to.
  // `gave_up_on_gpus` says that its demand names the CPU because of failures.
  void CountFallbacks(const schedule::MachineLoad& machine, const schedule::Demand& demand,
                      const schedule::Placement& placement, bool gave_up_on_gpus);

  std::vector<DeviceStatistics> devices;  // By DeviceIndex.
  size_t queued = 0;
  Seconds longest_wait = 0;  // Of those that are queued.
  WaitHistogram waits;
  std::map<std::pair<std::string, std::string>, int64_t> fallbacks;  // By stage and reason.
};

}  // namespace transcoded::fleet

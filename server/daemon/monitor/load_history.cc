#include "server/daemon/monitor/load_history.h"

#include <chrono>

#include "server/daemon/fleet/fleet.h"
#include "server/daemon/fleet/statistics.h"

namespace transcoded::monitor {

LoadHistory::LoadHistory(const fleet::Fleet& fleet)
    : fleet_(fleet),
      samples_(fleet.ListDevices().size()),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

std::vector<std::deque<LoadHistory::Sample>> LoadHistory::Read() const {
  const MutexLock lock(mutex_);
  return samples_;
}

void LoadHistory::Run(const std::stop_token& stop) {
  MutexLock lock(mutex_);
  fleet::FleetStatistics before = fleet_.Statistics();
  Seconds then = SteadyNow();
  while (!tick_.wait_for(lock, stop, std::chrono::seconds(kIntervalSeconds),
                         [&] { return stop.stop_requested(); })) {
    fleet::FleetStatistics after = fleet_.Statistics();
    const Seconds now = SteadyNow();
    for (size_t i = 0; i < samples_.size(); ++i) {
      const fleet::DeviceStatistics& device = after.devices[i];
      samples_[i].push_back({device.decoder_busy, device.encoder_busy,
                             (device.frames - before.devices[i].frames) / (now - then)});
      if (samples_[i].size() > kSamples) samples_[i].pop_front();
    }
    before = std::move(after);
    then = now;
  }
}

}  // namespace transcoded::monitor

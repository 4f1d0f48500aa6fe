#include "server/fleet/self_tests.h"

namespace transcoded {
namespace {

// A card is tested once it has been idle for a moment, or at the latest when it has served for a
// while. So a daemon that was started for one short job never spends anything on it.
constexpr Seconds kIdleWait = 1;
constexpr Seconds kLongestWait = 5;
// In units of the wait after a quarantine.
constexpr double kRetryIntervals = 12;

}  // namespace

void SelfTests::Step(const MachineLoad& machine, Seconds now) {
  if (running_) {
    if (!running_->Poll(now)) return;
    stations_[device_].OnExamined(running_->result());
    not_before_[device_] = now + kRetryIntervals * options_.self_test_interval;
    running_.reset();
  }
  if (!options_.self_test || suspensions_ > 0) return;
  for (device_ = kCpuDevice + 1; device_ < std::ssize(stations_); ++device_) {
    if (!IsDue(machine.devices[device_], device_, now)) continue;
    running_.emplace(options_, reaper_, stations_[device_].SelfTestRequest(), now);
    return;
  }
}

bool SelfTests::IsDue(const DeviceLoad& device, DeviceIndex index, Seconds now) const {
  const auto retry = not_before_.find(index);
  if (stations_[index].self_tested() || device.availability != Availability::kServing ||
      (retry != not_before_.end() && now < retry->second)) {
    return false;
  }
  const Seconds idle_since = std::max(device.availability_since, device.last_active);
  return (device.tasks == 0 && now >= idle_since + kIdleWait) ||
         now >= device.availability_since + kLongestWait;
}

std::optional<pollfd> SelfTests::interest() const {
  return running_ ? std::optional(running_->interest()) : std::nullopt;
}

void SelfTests::Suspend() {
  ++suspensions_;
  running_.reset();
}

}  // namespace transcoded

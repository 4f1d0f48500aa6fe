#include "server/daemon/fleet/self_tests.h"

namespace transcoded::fleet {
namespace {

// A card is tested once it has been idle for a moment, or at the latest when it has served for a
// while. So a daemon that was started for one short job never spends anything on it.
constexpr Seconds kIdleWait = 1;
constexpr Seconds kLongestWait = 5;
// An unfinished test waits as a quarantined card does, doubling up to this often.
constexpr int kMostDoublings = 10;
// For the driver to take back what a killed process held.
constexpr Seconds kCleanUpTime = 2;

}  // namespace

void SelfTests::Step(const schedule::MachineLoad& machine, Seconds now) {
  if (running_ && machine.devices[device_].availability == schedule::Availability::kOut)
    running_.reset();
  if (running_) {
    WorkerSupervisor& supervisor = supervisors_[device_];
    const bool ended = running_->Poll(now);
    supervisor.Record(running_->TakeVerdicts());
    Retry& retry = retries_[device_];
    retry.suspect = running_->suspect();
    if (!ended) return;
    supervisor.OnSelfTested(running_->result());
    running_.reset();
    retry.unfinished =
        supervisor.self_tested() ? 0 : std::min(retry.unfinished + 1, kMostDoublings);
    retry.not_before = now + options_.self_test_interval * (1 << retry.unfinished);
  }
  if (!options_.self_test || suspensions_ > 0 || now < gave_way_at_ + kLongestWait) return;
  for (device_ = schedule::kCpuDevice + 1; device_ < std::ssize(supervisors_); ++device_) {
    if (!IsDue(machine.devices[device_], device_, now)) continue;
    running_.emplace(options_, reaper_, supervisors_[device_].SelfTestRequest(), now,
                     retries_[device_].suspect);
    return;
  }
}

bool SelfTests::IsDue(const schedule::DeviceLoad& device, schedule::DeviceIndex index,
                      Seconds now) const {
  const auto retry = retries_.find(index);
  if (supervisors_[index].self_tested() ||
      device.availability != schedule::Availability::kServing ||
      (retry != retries_.end() && now < retry->second.not_before)) {
    return false;
  }
  const Seconds idle_since = std::max(device.availability_since, device.last_active);
  return (device.tasks == 0 && now >= idle_since + kIdleWait) ||
         now >= device.availability_since + kLongestWait;
}

std::optional<pollfd> SelfTests::interest() const {
  return running_ ? std::optional(running_->interest()) : std::nullopt;
}

bool SelfTests::GiveWay(schedule::DeviceIndex device, Seconds now) {
  if (device != device_) return false;
  if (running_) {
    running_.reset();
    gave_way_at_ = now;
  }
  return now < gave_way_at_ + kCleanUpTime;
}

void SelfTests::Suspend() {
  ++suspensions_;
  for (auto& [device, retry] : retries_) retry.suspect.clear();
  running_.reset();
}

}  // namespace transcoded::fleet

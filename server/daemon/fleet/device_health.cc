#include "server/daemon/fleet/device_health.h"

#include <algorithm>

namespace transcoded::fleet {
namespace {

constexpr Seconds kMemory = 300;
constexpr int kLongestPause = 32;  // Times the first.

}  // namespace

bool DeviceHealth::WorkerLost(Seconds now) {
  while (!losses_.empty() && losses_.front() < now - kMemory) losses_.pop_front();
  losses_.push_back(now);
  return std::ssize(losses_) >= max_losses_;
}

// A refused call is weaker evidence than a lost worker, since a damaged file can cause one.
bool DeviceHealth::TaskFailed(uint64_t task) {
  failed_tasks_.insert(task);
  return std::ssize(failed_tasks_) >= 2 * max_losses_;
}

void DeviceHealth::ForgiveWorkerLoss() {
  if (!losses_.empty()) losses_.pop_back();
}

Seconds DeviceHealth::Quarantine(Seconds now) {
  losses_.clear();
  failed_tasks_.clear();
  if (now > pause_end_ + kMemory) pause_ = 0;
  pause_ = std::clamp(2 * pause_, first_pause_, kLongestPause * first_pause_);
  pause_end_ = now + pause_;
  return pause_;
}

}  // namespace transcoded::fleet

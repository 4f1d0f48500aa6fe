#pragma once

#include <cstdint>
#include <optional>

#include "server/common/system/host_memory.h"
#include "server/daemon/schedule/load.h"

namespace transcoded::fleet {

// Follows the host's memory, and the kernel's kills for want of it. Not thread-safe.
class MemoryWatch {
 public:
  // The bytes that are available, about once a second; otherwise unset.
  std::optional<int64_t> Poll(Seconds now) {
    constexpr Seconds kInterval = 1;
    if (now < next_reading_) return std::nullopt;
    next_reading_ = now + kInterval;
    CountKills(now);
    return memory_.Available();
  }

  // Whether a worker that has just died was probably killed for memory. The kernel counts a kill
  // before it sends the signal, but a large process takes a while to go.
  bool ExplainsDeath(Seconds now) {
    CountKills(now);
    if (unexplained_kills_ == 0) return false;
    --unexplained_kills_;
    return true;
  }

 private:
  void CountKills(Seconds now) {
    constexpr Seconds kLongestDying = 5;
    if (now > last_kill_ + kLongestDying) unexplained_kills_ = 0;
    const std::optional<int64_t> kills = memory_.Kills();
    if (!kills) return;
    if (kills_ && *kills > *kills_) {
      unexplained_kills_ += *kills - *kills_;
      last_kill_ = now;
    }
    kills_ = kills;
  }

  system::HostMemory memory_;
  Seconds next_reading_ = 0;
  std::optional<int64_t> kills_;
  int64_t unexplained_kills_ = 0;
  Seconds last_kill_ = schedule::kLongAgo;
};

}  // namespace transcoded::fleet

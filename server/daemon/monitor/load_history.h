#pragma once

#include <condition_variable>
#include <deque>
#include <optional>
#include <thread>
#include <vector>

#include "base/mutex.h"

namespace transcoded::fleet {
class Fleet;
}  // namespace transcoded::fleet

namespace transcoded::monitor {

// Samples each device's load from a thread of its own. Thread-safe.
class LoadHistory {
 public:
  static constexpr int kIntervalSeconds = 1;
  static constexpr size_t kSamples = 300;

  struct Sample {
    std::optional<double> decoder_busy;
    std::optional<double> encoder_busy;
    double frames_per_second = 0;
  };

  // `fleet` must have its GPUs, and outlive this.
  explicit LoadHistory(const fleet::Fleet& fleet);

  // By DeviceIndex, oldest first.
  std::vector<std::deque<Sample>> Read() const;

 private:
  void Run(const std::stop_token& stop);

  const fleet::Fleet& fleet_;
  mutable Mutex mutex_;
  std::condition_variable_any tick_;
  std::vector<std::deque<Sample>> samples_ GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace transcoded::monitor

#pragma once

// NVML sees what CUDA cannot: other programs' load, and the cards when one of them hangs CUDA.

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "codec/nvidia/driver.h"

namespace transcoded::nvidia {

struct CardLoad {
  // From 0 to 1, over all engines.
  double decoder_busy = 0;
  double encoder_busy = 0;
  int encoder_sessions = 0;
};

// Both are thread-safe, and start NVML on first use.
absl::StatusOr<CardLoad> ReadCardLoad(const std::string& uuid);
// The identities have no CUDA device.
absl::StatusOr<std::vector<GpuIdentity>> ListNvmlGpus();

}  // namespace transcoded::nvidia

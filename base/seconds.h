#pragma once

#include <chrono>

namespace transcoded {

// A span of time, or an instant on a steady clock.
using Seconds = double;

// On a clock that never goes back.
inline Seconds SteadyNow() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace transcoded

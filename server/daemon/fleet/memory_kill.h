#pragma once

namespace transcoded::fleet {

// How things stood for an attempt when the kernel killed its worker for memory.
struct MemoryKill {
  bool alone = false;  // No other task held any, or for an inspection, none shared its worker.
  // The host's budget over what was leased, which is how far the estimates were too low.
  double underestimate = 1;
};

}  // namespace transcoded::fleet

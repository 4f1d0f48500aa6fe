#pragma once

#include <cstdio>
#include <cstdlib>

namespace transcoded {

// libFuzzer saves the input that aborts.
inline void Require(bool holds, const char* property) {
  if (holds) return;
  std::fprintf(stderr, "broken: %s\n", property);
  std::abort();
}

}  // namespace transcoded

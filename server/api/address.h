#pragma once

#include <string>

#include "absl/status/status.h"

namespace transcoded {

// Whether the daemon may listen at HOST:PORT or unix:PATH. A malformed address, or one beyond
// loopback without `insecure`, is INVALID_ARGUMENT.
absl::Status CheckListenAddress(const std::string& address, bool insecure);

}  // namespace transcoded

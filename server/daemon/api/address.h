#pragma once

#include <string>

#include "absl/status/status.h"
#include "server/daemon/access/options.h"

namespace transcoded::api {

// Whether the daemon may listen at HOST:PORT or unix:PATH, which `flag` names. A malformed address,
// or one that `access` leaves open beyond loopback, is INVALID_ARGUMENT.
absl::Status CheckListenAddress(absl::string_view flag, const std::string& address,
                                const access::AccessOptions& access);

}  // namespace transcoded::api

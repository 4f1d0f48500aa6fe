#pragma once

#include <vector>

#include "server/daemon/calls/calls.h"
#include "server/daemon/http/route.h"

namespace transcoded::rest {

// Everything under /v1, and /openapi.json. `calls` must outlive the routes.
std::vector<http::Route> Routes(const calls::Calls& calls);

}  // namespace transcoded::rest

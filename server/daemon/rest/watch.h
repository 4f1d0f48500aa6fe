#pragma once

#include <string>

#include "server/daemon/calls/calls.h"
#include "server/daemon/rest/endpoint.h"

namespace transcoded::rest {

// WatchJob, with a response on each line. A failure after the first is a last line with an
// `error`, and then a broken transfer. `calls` must outlive it.
Endpoint WatchEndpoint(const calls::Calls& calls, const std::string& method,
                       const std::string& path);

}  // namespace transcoded::rest

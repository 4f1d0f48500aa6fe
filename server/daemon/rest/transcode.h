#pragma once

#include <string>

#include "server/daemon/calls/calls.h"
#include "server/daemon/rest/endpoint.h"

namespace transcoded::rest {

// The calls whose body is media. `calls` must outlive them.

// The response begins once the output is whole, so that every failure of the job has its status.
Endpoint TranscodeEndpoint(const calls::Calls& calls, const std::string& method,
                           const std::string& path);
Endpoint ProbeEndpoint(const calls::Calls& calls, const std::string& method,
                       const std::string& path);

}  // namespace transcoded::rest

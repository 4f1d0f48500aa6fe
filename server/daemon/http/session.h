#pragma once

#include <functional>

#include "server/daemon/http/connection.h"
#include "server/daemon/http/message.h"

namespace transcoded::http {

// Speaks HTTP/1.1 on the connection until it ends. `client_timeout` is how long a body, in either
// direction, may stall. Nothing else in the daemon knows httplib.
void ServeRequests(Connection& connection, Seconds client_timeout,
                   const std::function<Response(Request&)>& answer);

}  // namespace transcoded::http

#pragma once

namespace transcoded::api {

// Sends gRPC's own messages to the daemon's log. Call it once.
void RedirectGrpcLog();

}  // namespace transcoded::api

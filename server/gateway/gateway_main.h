#pragma once

namespace transcoded::gateway {

// The whole life of `transcoded --gateway`. Returns the exit status.
int GatewayMain();

}  // namespace transcoded::gateway

#pragma once

#include <memory>

#include "codec/media/byte_io.h"
#include "server/common/control/control_socket.h"

namespace transcoded {

// Sends files to the daemon, for its client. A write waits for as long as the daemon is willing to
// wait for that client. `socket` must outlive it.
std::unique_ptr<Destination> MakeReturnedOutput(const ControlSocket& socket);

}  // namespace transcoded

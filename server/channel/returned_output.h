#pragma once

#include <memory>

#include "codec/media/byte_io.h"
#include "server/common/control/control_socket.h"

namespace transcoded::channel {

// Sends files to the daemon, for its client. A write waits for as long as the daemon is willing to
// wait for that client. `socket` must outlive it.
std::unique_ptr<media::Destination> MakeReturnedOutput(const control::ControlSocket& socket);

}  // namespace transcoded::channel

#pragma once

#include "absl/status/status.h"

namespace transcode::worker {
class CheckGpu;
}

namespace transcoded::control {
class ControlSocket;
}  // namespace transcoded::control

namespace transcoded::worker {

// The worker's side of `doctor` and of a card's self-test. Each finding is sent as it is made, so
// that a crash or a hang loses only the later ones. Call it before any thread starts.
absl::Status CheckGpu(const control::ControlSocket& socket,
                      const transcode::worker::CheckGpu& request);

}  // namespace transcoded::worker

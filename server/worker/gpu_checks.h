#pragma once

#include "absl/status/status.h"

namespace transcode::worker {
class CheckGpu;
}

namespace transcoded {

class ControlSocket;

// The worker's side of `doctor` and of a card's self-test. Each finding is sent as it is made, so
// that a crash or a hang loses only the later ones. Call it before any thread starts.
absl::Status CheckGpu(const ControlSocket& socket, const transcode::worker::CheckGpu& request);

}  // namespace transcoded

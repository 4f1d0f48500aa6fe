#pragma once

#include "absl/status/status.h"

namespace transcoded {

class Gpu;

// Sends a few known pictures through each engine that the GPU has, and through its kernels, and
// checks what comes out. An encoder with no session free is passed over.
absl::Status SelfTest(Gpu& gpu);

}  // namespace transcoded

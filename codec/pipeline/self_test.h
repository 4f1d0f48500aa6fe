#pragma once

#include "absl/status/status.h"

namespace transcoded {

class CudaGpu;

// Sends a few known pictures through each engine that the GPU has, and through its kernels, and
// checks what comes out. An encoder with no session free is passed over.
absl::Status SelfTest(CudaGpu& gpu);

}  // namespace transcoded

#include "tests/sim_driver/host_kernels.h"

namespace transcoded::sim {

std::span<const HostKernel> ProductKernels() { return {}; }

}  // namespace transcoded::sim

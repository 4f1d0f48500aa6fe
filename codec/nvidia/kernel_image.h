#pragma once

namespace transcoded::nvidia {

// kernels.cu, compiled: a fat binary or PTX.
const void* KernelImage();

}  // namespace transcoded::nvidia

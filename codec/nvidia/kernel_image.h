#pragma once

namespace transcoded {

// kernels.cu, compiled: a fat binary or PTX.
const void* KernelImage();

}  // namespace transcoded

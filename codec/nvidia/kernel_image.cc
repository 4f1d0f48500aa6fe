#include "codec/nvidia/kernel_image.h"

namespace transcoded::nvidia {

const void* KernelImage() {
  // PTX is text, and must end in a zero.
  alignas(64) static const unsigned char kImage[] = {
#include "kernels.image.h"
      0};
  return kImage;
}

}  // namespace transcoded::nvidia

#include "codec/h264/launch.h"

namespace transcoded::h264 {

const void* KernelImage() {
  // PTX is text, and must end in a zero.
  alignas(64) static const unsigned char kImage[] = {
#include "h264_kernels.image.h"
      0};
  return kImage;
}

}  // namespace transcoded::h264

#include "codec/stage/conversion.h"

#include <utility>

namespace transcoded::stage {

bool Conversion::Changes(const Picture& source) const {
  return source.format != format || source.size != size || layout.source != plan::Rect::Of(size) ||
         HasBars() || !layout.orientation.IsUpright() || color.IsNeeded();
}

AVPixelFormat Conversion::WorkFormat() const {
  return HasFullChroma() ? AV_PIX_FMT_YUV444P16LE : kColorWorkFormat;
}

pixel::Planes Conversion::TargetIn(const Picture& output) const {
  pixel::Planes planes = output.Cropped(layout.target).Components();
  for (pixel::Plane& plane : planes.plane) {
    if (layout.orientation.flip_x) {
      plane.address = pixel::AddressOf(plane, plane.width - 1, 0);
      plane.x_step = -plane.x_step;
    }
    if (layout.orientation.flip_y) {
      plane.address = pixel::AddressOf(plane, 0, plane.height - 1);
      plane.y_step = -plane.y_step;
    }
    if (layout.orientation.transpose) {
      std::swap(plane.x_step, plane.y_step);
      std::swap(plane.width, plane.height);
    }
  }
  return planes;
}

}  // namespace transcoded::stage

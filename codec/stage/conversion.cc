#include "codec/stage/conversion.h"

#include <utility>

namespace transcoded {

bool Conversion::Changes(const Picture& source) const {
  return source.format != format || source.size != size || layout.source != Rect::Of(size) ||
         HasBars() || !layout.orientation.IsUpright() || color.IsNeeded();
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

pixel::Deinterlace Field::DeinterlaceInto(const Picture& target) const {
  const Frame* neighbour = previous != nullptr ? previous : next != nullptr ? next : current;
  const auto components = [&](const Frame* frame) {
    return (frame != nullptr ? frame : neighbour)->picture().Components();
  };
  return {.previous = components(previous),
          .current = components(current),
          .next = components(next),
          .target = target.Components(),
          .kept_parity = current->info().top_field_first == second ? 1 : 0,
          .second_field = second ? 1 : 0,
          .has_neighbours = neighbour != current ? 1 : 0};
}

}  // namespace transcoded

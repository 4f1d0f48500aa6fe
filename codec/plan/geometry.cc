#include "codec/plan/geometry.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "base/errors.h"

namespace transcoded::plan {
namespace {

// Shapes this close are the same picture rounded to other sizes; bars would only be a blemish.
constexpr double kSameShapeTolerance = 0.03;

int EvenFloor(double value) { return static_cast<int>(value) / 2 * 2; }

int NearestEvenSide(double value) {
  return 2 * static_cast<int>(std::lround(std::clamp(value / 2, 1.0, 1e6)));
}

AVRational UprightPixelAspect(Shape shape, Orientation orientation) {
  return orientation.transpose ? av_inv_q(shape.pixel_aspect) : shape.pixel_aspect;
}

double ShownAspect(Size size, AVRational pixel_aspect) {
  return size.width * av_q2d(pixel_aspect) / size.height;
}

// The middle of `outer`, narrowed when `ratio` is below one and lowered when it is above.
Rect Inscribe(Rect outer, double ratio) {
  Rect inner = outer;
  if (ratio < 1) {
    inner.width = std::min(outer.width, NearestEvenSide(outer.width * ratio));
  } else {
    inner.height = std::min(outer.height, NearestEvenSide(outer.height / ratio));
  }
  inner.x += EvenFloor((outer.width - inner.width) / 2.0);
  inner.y += EvenFloor((outer.height - inner.height) / 2.0);
  return inner;
}

Rect ToStored(Rect rect, Size upright, Orientation orientation) {
  if (orientation.flip_x) rect.x = upright.width - rect.x - rect.width;
  if (orientation.flip_y) rect.y = upright.height - rect.y - rect.height;
  if (orientation.transpose) rect = {rect.y, rect.x, rect.height, rect.width};
  return {EvenFloor(rect.x), EvenFloor(rect.y), rect.width, rect.height};
}

Rect ToUpright(Rect rect, Size upright, Orientation orientation) {
  if (orientation.transpose) rect = {rect.y, rect.x, rect.height, rect.width};
  if (orientation.flip_x) rect.x = upright.width - rect.x - rect.width;
  if (orientation.flip_y) rect.y = upright.height - rect.y - rect.height;
  return rect;
}

Rect Rescale(Rect rect, Size from, Size to) {
  const auto scale = [](int value, int old_side, int new_side) {
    return static_cast<int>(av_rescale_rnd(value, new_side, old_side, AV_ROUND_DOWN));
  };
  return {scale(rect.x, from.width, to.width), scale(rect.y, from.height, to.height),
          std::max(1, scale(rect.width, from.width, to.width)),
          std::max(1, scale(rect.height, from.height, to.height))};
}

}  // namespace

std::optional<Rect> WithoutBorders(Size size, Borders borders) {
  const auto leaves_some = [](uint64_t side, uint64_t before, uint64_t after) {
    return before < side && after < side - before;
  };
  if (!leaves_some(std::max(size.width, 0), borders.left, borders.right) ||
      !leaves_some(std::max(size.height, 0), borders.top, borders.bottom)) {
    return std::nullopt;
  }
  return Rect{static_cast<int>(borders.left), static_cast<int>(borders.top),
              size.width - static_cast<int>(borders.left + borders.right),
              size.height - static_cast<int>(borders.top + borders.bottom)};
}

absl::StatusOr<Geometry> Geometry::Create(Shape first, Orientation orientation,
                                          std::optional<Rect> crop, Size wanted, Fit fit,
                                          std::optional<Rect> aperture, bool any_size) {
  Geometry geometry;
  const Size upright = geometry.first_upright_ = orientation.Turn(first.size);
  const Rect shown = ToUpright(aperture.value_or(Rect::Of(first.size)), upright, orientation);
  const Rect kept = crop.value_or(Rect::Of(shown.size()));
  if (kept.x < 0 || kept.y < 0 || kept.width < 1 || kept.height < 1 ||
      kept.width > shown.width - kept.x || kept.height > shown.height - kept.y) {
    return Error(
        kInvalidSpec,
        absl::StrFormat("the crop %dx%d+%d+%d does not lie inside the %dx%d picture", kept.width,
                        kept.height, kept.x, kept.y, shown.width, shown.height));
  }
  geometry.crop_ = {shown.x + kept.x, shown.y + kept.y, kept.width, kept.height};
  geometry.orientation_ = orientation;
  geometry.exact_frame_ = wanted.width > 0 && wanted.height > 0;
  if (geometry.exact_frame_) geometry.fit_ = fit;

  const AVRational pixel_aspect = UprightPixelAspect(first, orientation);
  const double aspect = ShownAspect(kept.size(), pixel_aspect);
  const auto allowed = [&](int side) { return any_size ? side : std::max(2, EvenFloor(side)); };
  if (wanted == Size{}) {
    geometry.output_ = {{allowed(kept.width), allowed(kept.height)}, pixel_aspect};
    return geometry;
  }
  geometry.output_.size = {
      wanted.width > 0 ? allowed(wanted.width) : NearestEvenSide(allowed(wanted.height) * aspect),
      wanted.height > 0 ? allowed(wanted.height) : NearestEvenSide(allowed(wanted.width) / aspect)};
  return geometry;
}

Geometry Geometry::ForOtherVideo(Shape first, Orientation orientation,
                                 std::optional<Rect> aperture) const {
  Geometry other = *this;
  other.orientation_ = orientation;
  other.first_upright_ = orientation.Turn(first.size);
  other.crop_ =
      ToUpright(aperture.value_or(Rect::Of(first.size)), other.first_upright_, orientation);
  return other;
}

Layout Geometry::LayoutFor(Shape picture) const {
  const Size upright = orientation_.Turn(picture.size);
  Rect source = Rescale(crop_, first_upright_, upright);
  Rect target = Rect::Of(output_.size);

  // Leaving out an odd last row or column keeps the others sharp, which scaling would not.
  if (Size{EvenFloor(source.width), EvenFloor(source.height)} == target.size()) {
    source.width = target.width;
    source.height = target.height;
  }
  const double ratio = ShownAspect(source.size(), UprightPixelAspect(picture, orientation_)) /
                       ShownAspect(target.size(), output_.pixel_aspect);
  const double rounding = 2.0 / std::min(target.width, target.height);
  const double tolerance = exact_frame_ ? rounding : std::max(rounding, kSameShapeTolerance);
  if (std::abs(ratio - 1) > tolerance) {
    if (fit_ == Fit::kContain) target = Inscribe(target, ratio);
    if (fit_ == Fit::kCover) source = Inscribe(source, 1 / ratio);
  }
  return {ToStored(source, upright, orientation_), target, orientation_};
}

}  // namespace transcoded::plan

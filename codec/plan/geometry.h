#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "codec/plan/units.h"

namespace transcoded::plan {

struct Size {
  int width = 0;
  int height = 0;
  bool operator==(const Size&) const = default;
};

struct Rect {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;

  static Rect Of(Size size) { return {0, 0, size.width, size.height}; }
  Size size() const { return {width, height}; }
  bool operator==(const Rect&) const = default;
};

// In pixels, as a file states them.
struct Borders {
  uint64_t top = 0;
  uint64_t bottom = 0;
  uint64_t left = 0;
  uint64_t right = 0;
};

// Unset if they leave nothing.
std::optional<Rect> WithoutBorders(Size size, Borders borders);

// Makes a stored picture upright: first the transposition, then the flips.
struct Orientation {
  bool transpose = false;
  bool flip_x = false;
  bool flip_y = false;

  bool IsUpright() const { return !transpose && !flip_x && !flip_y; }
  // From stored to upright, or back.
  Size Turn(Size size) const { return transpose ? Size{size.height, size.width} : size; }
  // The same orientation as a clockwise turn and then, perhaps, a left-to-right mirror.
  int ClockwiseDegrees() const { return transpose ? (flip_y ? 270 : 90) : (flip_y ? 180 : 0); }
  bool IsMirrored() const { return transpose != (flip_x != flip_y); }
  // This, and then a quarter turn clockwise.
  Orientation TurnedClockwise() const { return {!transpose, !flip_y, flip_x}; }
  bool operator==(const Orientation&) const = default;
};

// A stored picture's size and the shape of its pixels.
struct Shape {
  Size size;
  AVRational pixel_aspect{1, 1};
  bool operator==(const Shape&) const = default;
};

// Anything else is a mistake in the file.
inline bool IsCrediblePixelAspect(AVRational aspect) {
  return IsPositive(aspect) && av_q2d(aspect) > 0.05 && av_q2d(aspect) < 20;
}

enum class Fit { kContain, kCover, kStretch };

// Which part of a stored picture goes where in the output. The rest of the output is black.
// Origins are even, so that chroma samples stay whole. So is the target's size, in a video.
struct Layout {
  Rect source;
  Rect target;
  Orientation orientation;
  bool operator==(const Layout&) const = default;
};

// Maps a video's pictures, whatever size they come in, to one output size.
class Geometry {
 public:
  Geometry() = default;

  // A zero side of `wanted` follows the picture's shape. `aperture` is the part of the stored
  // picture that is meant to be shown, and `crop` is in the upright pixels of that part. The
  // output's sides are even, as video codecs need, unless `any_size`.
  static absl::StatusOr<Geometry> Create(Shape first, Orientation orientation,
                                         std::optional<Rect> crop, Size wanted, Fit fit,
                                         std::optional<Rect> aperture = {}, bool any_size = false);

  // For another video, whole, into the same output.
  Geometry ForOtherVideo(Shape first, Orientation orientation, std::optional<Rect> aperture) const;

  const Shape& output() const { return output_; }
  Layout LayoutFor(Shape picture) const;
  bool operator==(const Geometry&) const = default;

 private:
  Size first_upright_;
  Orientation orientation_;
  Rect crop_;
  Shape output_;
  Fit fit_ = Fit::kContain;
  // The caller chose both sides, so even a small difference in shape is fitted.
  bool exact_frame_ = false;
};

}  // namespace transcoded::plan

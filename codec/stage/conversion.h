#pragma once

#include "codec/pixel/color_tables.h"
#include "codec/pixel/resample_filter.h"
#include "codec/stage/frame.h"

namespace transcoded::stage {

// How one picture becomes an encoder's input.
struct Conversion {
  plan::Layout layout;
  plan::Size size;
  // Some 4:2:0 format, or 8-bit planar 4:4:4.
  AVPixelFormat format = AV_PIX_FMT_YUV420P;
  pixel::ColorChange color;
  pixel::Interpolation interpolation = pixel::Interpolation::kLanczos;

  bool HasBars() const { return layout.target != plan::Rect::Of(size); }
  bool HasFullChroma() const { return format == AV_PIX_FMT_YUV444P; }
  // The format in which the scaled picture waits for its colours to be mapped.
  AVPixelFormat WorkFormat() const;
  // The size to scale to, before turning.
  plan::Size ScaledSize() const { return layout.orientation.Turn(layout.target.size()); }
  bool Changes(const Picture& source) const;
  // The picture's place in `output`, seen the way the source is stored. Writing there turns it.
  pixel::Planes TargetIn(const Picture& output) const;
  bool operator==(const Conversion&) const = default;
};

// Scaled 4:2:0 pictures wait in this format for their colours to be mapped.
inline constexpr AVPixelFormat kColorWorkFormat = AV_PIX_FMT_YUV420P16LE;

}  // namespace transcoded::stage

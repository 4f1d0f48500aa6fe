#pragma once

#include <memory>

#include "codec/pixel/color_map.h"
#include "codec/plan/color.h"

namespace transcoded::pixel {

struct ColorChange {
  plan::Color from;
  plan::Color to;
  // Full range ends at a level that depends on the depth.
  int source_depth = 8;
  double peak_nits = 0;

  bool IsToneMapping() const { return from.IsHdr() && !to.IsHdr(); }
  // Some sample's value changes.
  bool IsNeeded() const;
  bool operator==(const ColorChange&) const = default;
};

struct ColorTables {
  // Complete but for its planes and the address of `curves`.
  ColorMap map{};
  // Null unless tone mapping.
  std::unique_ptr<ToneCurves> curves;
};

// The Y, Cb and Cr, on the 16-bit scale, that show an sRGB colour in a video. In HDR, white is the
// reference white of ITU-R BT.2408.
Triple ColorOfGraphics(Triple rgb, const plan::Color& video);

// Tone mapping follows ITU-R BT.2390, with HDR's reference white of 203 nits as SDR's peak.
ColorTables MakeColorTables(const ColorChange& change);

}  // namespace transcoded::pixel

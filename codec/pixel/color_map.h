#pragma once

#include "codec/pixel/plane.h"

namespace transcoded::pixel {

struct Triple {
  float a;
  float b;
  float c;
};

struct Affine {
  Triple row[3];
  Triple offset;
};

// A function on [0, 1], sampled evenly. The last sample is repeated, for interpolation.
struct Curve {
  static constexpr int kIntervals = 1024;
  float sample[kIntervals + 2];
};

// Light is counted in units of SDR's white. Curves of light are indexed by a square root, which
// gives dark levels the precision that they need.
struct ToneCurves {
  // Signal to light.
  Curve to_light;
  // By the root of luminance: HLG's system gamma, as a gain.
  Curve display_gain;
  // By the root of the brightest component over kMostLight: the roll-off, as a gain.
  Curve roll_off_gain;
  // By the root of light: SDR's signal.
  Curve to_signal;
};

inline constexpr float kSdrWhiteNits = 203;
inline constexpr float kMostLight = 10000 / kSdrWhiteNits;

// Converts 4:2:0 or 4:4:4 pictures between ranges and matrices, and from HDR to SDR. One call
// handles a chroma sample and its luma samples.
struct ColorMap {
  static constexpr const char* kKernel = "TranscodedColorMap";
  static constexpr int kLayers = 1;

  Planes source;
  Planes target;
  Affine to_rgb;
  Affine to_ycbcr;
  // The address of ToneCurves; zero when the light stays as it is.
  uint64_t curves;
  int has_display_gain;
  // From the source's primaries to BT.709's, in linear light.
  Affine gamut;

  TRANSCODED_PIXEL void operator()(int x, int y, int /*layer*/) const {
    if (!Contains(target.plane[1], x, y)) return;
    if (target.plane[1].width == target.plane[0].width &&
        target.plane[1].height == target.plane[0].height) {
      Map<1>(x, y);
    } else {
      Map<2>(x, y);
    }
  }

  // The chroma sample covers `kSide` luma samples each way.
  template <int kSide>
  TRANSCODED_PIXEL void Map(int x, int y) const {
    const auto cb = static_cast<float>(Load(source.plane[1], x, y));
    const auto cr = static_cast<float>(Load(source.plane[2], x, y));
    float cb_sum = 0;
    float cr_sum = 0;
    for (int corner = 0; corner < kSide * kSide; ++corner) {
      // A still may have an odd size.
      const int luma_x = Min(kSide * x + (corner & 1), target.plane[0].width - 1);
      const int luma_y = Min(kSide * y + (corner >> 1), target.plane[0].height - 1);
      const auto luma = static_cast<float>(Load(source.plane[0], luma_x, luma_y));
      Triple rgb = Apply(to_rgb, {luma, cb, cr});
      if (curves != 0) rgb = ToneMap(rgb);
      const Triple mapped = Apply(to_ycbcr, rgb);
      Store(target.plane[0], luma_x, luma_y, mapped.a);
      cb_sum += mapped.b;
      cr_sum += mapped.c;
    }
    Store(target.plane[1], x, y, cb_sum / (kSide * kSide));
    Store(target.plane[2], x, y, cr_sum / (kSide * kSide));
  }

  TRANSCODED_PIXEL Triple ToneMap(Triple signal) const {
    const ToneCurves& tone = *reinterpret_cast<const ToneCurves*>(curves);
    Triple light{At(tone.to_light, signal.a), At(tone.to_light, signal.b),
                 At(tone.to_light, signal.c)};
    if (has_display_gain != 0) {
      light = Scale(light, AtRoot(tone.display_gain, Dot({0.2627F, 0.6780F, 0.0593F}, light)));
    }
    // One gain for all three components keeps the hue.
    light = Scale(light, AtRoot(tone.roll_off_gain, Greatest(light) * (1 / kMostLight)));
    light = IntoGamut(Apply(gamut, light));
    return {AtRoot(tone.to_signal, light.a), AtRoot(tone.to_signal, light.b),
            AtRoot(tone.to_signal, light.c)};
  }

  // Mixes in grey of the same luminance until no component is negative, then dims the colour until
  // none is above white. Clipping each component would shift the hue.
  static TRANSCODED_PIXEL Triple IntoGamut(Triple light) {
    const float least = Min(light.a, Min(light.b, light.c));
    if (least < 0) {
      const float grey = Max(Dot({0.2126F, 0.7152F, 0.0722F}, light), 0.0F);
      const float kept = grey / (grey - least);
      const float added = grey * (1 - kept);
      light = {light.a * kept + added, light.b * kept + added, light.c * kept + added};
    }
    const float greatest = Greatest(light);
    return greatest > 1 ? Scale(light, 1 / greatest) : light;
  }

  static TRANSCODED_PIXEL float At(const Curve& curve, float input) {
    const float position = Clamp(input, 0.0F, 1.0F) * Curve::kIntervals;
    const int index = static_cast<int>(position);
    const float low = curve.sample[index];
    return low + (curve.sample[index + 1] - low) * (position - static_cast<float>(index));
  }

  static TRANSCODED_PIXEL float AtRoot(const Curve& curve, float input) {
    return At(curve, __builtin_sqrtf(Max(input, 0.0F)));
  }

  static TRANSCODED_PIXEL float Greatest(Triple v) { return Max(v.a, Max(v.b, v.c)); }
  static TRANSCODED_PIXEL float Dot(Triple u, Triple v) {
    return u.a * v.a + u.b * v.b + u.c * v.c;
  }
  static TRANSCODED_PIXEL Triple Scale(Triple v, float gain) {
    return {v.a * gain, v.b * gain, v.c * gain};
  }
  static TRANSCODED_PIXEL Triple Apply(const Affine& map, Triple v) {
    return {Dot(map.row[0], v) + map.offset.a, Dot(map.row[1], v) + map.offset.b,
            Dot(map.row[2], v) + map.offset.c};
  }
};

}  // namespace transcoded::pixel

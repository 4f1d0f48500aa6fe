#include "codec/pixel/color_tables.h"

#include <algorithm>
#include <cmath>

namespace transcoded::pixel {
namespace {

constexpr double kPqPeakNits = 10000;
constexpr double kHlgPeakNits = 1000;
constexpr double kHlgSystemGamma = 1.2;
constexpr double kSdrGamma = 2.4;

// SMPTE ST 2084.
constexpr double kPqM1 = 2610.0 / 16384;
constexpr double kPqM2 = 2523.0 / 32;
constexpr double kPqC1 = 3424.0 / 4096;
constexpr double kPqC2 = 2413.0 / 128;
constexpr double kPqC3 = 2392.0 / 128;

struct LumaWeights {
  float red;
  float blue;
  float Green() const { return 1 - red - blue; }
  bool operator==(const LumaWeights&) const = default;
};

LumaWeights WeightsOf(AVColorSpace matrix) {
  switch (matrix) {
    case AVCOL_SPC_BT470BG:
    case AVCOL_SPC_SMPTE170M:
      return {0.299F, 0.114F};
    case AVCOL_SPC_FCC:
      return {0.30F, 0.11F};
    case AVCOL_SPC_SMPTE240M:
      return {0.212F, 0.087F};
    case AVCOL_SPC_BT2020_NCL:
    case AVCOL_SPC_BT2020_CL:
      return {0.2627F, 0.0593F};
    default:
      return {0.2126F, 0.0722F};
  }
}

// On the 16-bit scale.
struct Range {
  float black;
  float luma_span;
  float chroma_span;
};

Range RangeOf(const plan::Color& color, int depth) {
  if (!color.full_range) return {kBlackLuma, 219 * 256, 224 * 256};
  const auto span = static_cast<float>(65536 - (65536 >> depth));
  return {0, span, span};
}

Affine ToRgb(LumaWeights k, Range range) {
  const float y = 1 / range.luma_span;
  const float red = 2 * (1 - k.red) / range.chroma_span;
  const float blue = 2 * (1 - k.blue) / range.chroma_span;
  Affine map{
      {{y, 0, red}, {y, -blue * k.blue / k.Green(), -red * k.red / k.Green()}, {y, blue, 0}}};
  const Triple black = ColorMap::Apply(map, {range.black, kNeutralChroma, kNeutralChroma});
  map.offset = ColorMap::Scale(black, -1);
  return map;
}

Affine ToYcbcr(LumaWeights k, Range range) {
  const float blue = range.chroma_span / (2 * (1 - k.blue));
  const float red = range.chroma_span / (2 * (1 - k.red));
  return {{ColorMap::Scale({k.red, k.Green(), k.blue}, range.luma_span),
           ColorMap::Scale({-k.red, -k.Green(), 1 - k.blue}, blue),
           ColorMap::Scale({1 - k.red, -k.Green(), -k.blue}, red)},
          {range.black, kNeutralChroma, kNeutralChroma}};
}

Affine ToBt709Primaries(AVColorPrimaries primaries) {
  if (primaries == AVCOL_PRI_BT2020) {
    return {{{1.6605F, -0.5876F, -0.0729F},
             {-0.1246F, 1.1329F, -0.0083F},
             {-0.0182F, -0.1006F, 1.1188F}}};
  }
  if (primaries == AVCOL_PRI_SMPTE431 || primaries == AVCOL_PRI_SMPTE432) {
    return {{{1.2249F, -0.2249F, 0}, {-0.0421F, 1.0421F, 0}, {-0.0196F, -0.0786F, 1.0982F}}};
  }
  return {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
}

Affine FromBt709Primaries(AVColorPrimaries primaries) {
  if (primaries == AVCOL_PRI_BT2020) {
    return {
        {{0.6274F, 0.3293F, 0.0433F}, {0.0691F, 0.9195F, 0.0114F}, {0.0164F, 0.0880F, 0.8956F}}};
  }
  if (primaries == AVCOL_PRI_SMPTE431 || primaries == AVCOL_PRI_SMPTE432) {
    return {{{0.8225F, 0.1775F, 0}, {0.0332F, 0.9668F, 0}, {0.0171F, 0.0724F, 0.9105F}}};
  }
  return {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
}

double PqToNits(double signal) {
  const double power = std::pow(signal, 1 / kPqM2);
  return kPqPeakNits * std::pow(std::max(power - kPqC1, 0.0) / (kPqC2 - kPqC3 * power), 1 / kPqM1);
}

double NitsToPq(double nits) {
  const double power = std::pow(nits / kPqPeakNits, kPqM1);
  return std::pow((kPqC1 + kPqC2 * power) / (1 + kPqC3 * power), kPqM2);
}

// ITU-R BT.2100.
double HlgToSceneLight(double signal) {
  if (signal <= 0.5) return signal * signal / 3;
  return (std::exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12;
}

double SceneLightToHlg(double light) {
  if (light <= 1.0 / 12) return std::sqrt(3 * light);
  return 0.17883277 * std::log(12 * light - 0.28466892) + 0.55991073;
}

template <class Function>
Triple Each(Triple values, Function function) {
  const auto [a, b, c] = values;
  return {static_cast<float>(function(a)), static_cast<float>(function(b)),
          static_cast<float>(function(c))};
}

Triple SignalOfGraphics(Triple rgb, const plan::Color& video) {
  const bool wide = video.primaries == AVCOL_PRI_BT2020 || video.primaries == AVCOL_PRI_SMPTE431 ||
                    video.primaries == AVCOL_PRI_SMPTE432;
  if (!wide && !video.IsHdr()) return rgb;
  const Triple light =
      ColorMap::Apply(FromBt709Primaries(video.primaries),
                      Each(rgb, [](double signal) { return std::pow(signal, kSdrGamma); }));
  if (!video.IsHdr()) return Each(light, [](double part) { return std::pow(part, 1 / kSdrGamma); });
  if (video.transfer == AVCOL_TRC_SMPTE2084)
    return Each(light, [](double part) { return NitsToPq(part * kSdrWhiteNits); });
  const Triple shown = ColorMap::Scale(light, kSdrWhiteNits / kHlgPeakNits);
  const double luminance = std::max(ColorMap::Dot({0.2627F, 0.6780F, 0.0593F}, shown), 1e-9F);
  const double gain = std::pow(luminance, 1 / kHlgSystemGamma - 1);
  return Each(shown, [&](double part) { return SceneLightToHlg(part * gain); });
}

// BT.2390's EETF: straight up to a knee, then a Hermite spline that levels off at SDR's white.
double RollOff(double nits, double peak_nits) {
  if (peak_nits <= kSdrWhiteNits) return std::min<double>(nits, kSdrWhiteNits);
  const double peak = NitsToPq(peak_nits);
  const double level = std::min(NitsToPq(nits) / peak, 1.0);
  const double top = NitsToPq(kSdrWhiteNits) / peak;
  const double knee = 1.5 * top - 0.5;
  if (level <= knee) return nits;
  const double t = (level - knee) / (1 - knee);
  const double eased = t * t * (3 - 2 * t);
  return PqToNits(peak * ((1 - eased) * knee + t * (1 - t) * (1 - t) * (1 - knee) + eased * top));
}

template <class Function>
void Sample(Curve& curve, Function function) {
  for (int i = 0; i <= Curve::kIntervals + 1; ++i) {
    const double input = std::min(1.0, static_cast<double>(i) / Curve::kIntervals);
    curve.sample[i] = static_cast<float>(function(input));
  }
}

std::unique_ptr<ToneCurves> MakeToneCurves(bool hlg, double peak_nits) {
  auto curves = std::make_unique<ToneCurves>();
  Sample(curves->to_light, [&](double signal) {
    return hlg ? HlgToSceneLight(signal) : PqToNits(signal) / kSdrWhiteNits;
  });
  Sample(curves->display_gain, [](double root) {
    return std::pow(root * root, kHlgSystemGamma - 1) * kHlgPeakNits / kSdrWhiteNits;
  });
  Sample(curves->roll_off_gain, [&](double root) {
    const double nits = root * root * kPqPeakNits;
    return nits > 0 ? RollOff(nits, peak_nits) / nits : 1;
  });
  Sample(curves->to_signal, [](double root) { return std::pow(root * root, 1 / kSdrGamma); });
  return curves;
}

}  // namespace

bool ColorChange::IsNeeded() const {
  return IsToneMapping() || from.full_range != to.full_range ||
         WeightsOf(from.matrix) != WeightsOf(to.matrix);
}

Triple ColorOfGraphics(Triple rgb, const plan::Color& video) {
  return ColorMap::Apply(ToYcbcr(WeightsOf(video.matrix), RangeOf(video, 8)),
                         SignalOfGraphics(rgb, video));
}

ColorTables MakeColorTables(const ColorChange& change) {
  ColorTables tables;
  tables.map.to_rgb =
      ToRgb(WeightsOf(change.from.matrix), RangeOf(change.from, change.source_depth));
  tables.map.to_ycbcr = ToYcbcr(WeightsOf(change.to.matrix), RangeOf(change.to, 8));
  if (change.IsToneMapping()) {
    const bool hlg = change.from.transfer == AVCOL_TRC_ARIB_STD_B67;
    tables.map.has_display_gain = hlg ? 1 : 0;
    tables.map.gamut = ToBt709Primaries(change.from.primaries);
    tables.curves = MakeToneCurves(hlg, change.peak_nits);
  }
  return tables;
}

}  // namespace transcoded::pixel

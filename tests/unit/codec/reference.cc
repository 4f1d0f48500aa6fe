#include "tests/unit/codec/reference.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace transcoded::test {
namespace {

// ---- Geometry ----

double Sinc(double x) {
  return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x);
}

// Where a row's samples lie, as fractions of the picture's side.
struct Lattice {
  double first;
  double spacing;
};

// Chroma lies on the left luma sample, and midway between its rows (H.273's location 0).
Lattice Across(int side, int unit) { return {0.5 / side, 1.0 * unit / side}; }
Lattice Down(int side, int unit) { return {0.5 * unit / side, 1.0 * unit / side}; }

Grid Transposed(const Grid& grid) {
  return Grid::Of({grid.height, grid.width}, [&](int x, int y) { return grid(y, x); });
}

// Lanczos with three lobes, as wide as the coarser lattice. The edge's sample repeats.
Grid ResampleRows(const Grid& grid, Lattice from, Lattice to, int width) {
  const double lobe = std::max(from.spacing, to.spacing);
  const int margin = static_cast<int>(4 * lobe / from.spacing) + 2;
  Grid result = Grid::Of({width, grid.height}, [](int, int) { return 0; });
  for (int x = 0; x < width; ++x) {
    double total = 0;
    for (int at = -margin; at < grid.width + margin; ++at) {
      const double distance = (from.first + at * from.spacing - to.first - x * to.spacing) / lobe;
      if (std::abs(distance) >= 3) continue;
      const double weight = Sinc(distance) * Sinc(distance / 3);
      total += weight;
      for (int y = 0; y < grid.height; ++y) {
        result(x, y) += weight * grid(std::clamp(at, 0, grid.width - 1), y);
      }
    }
    for (int y = 0; y < grid.height; ++y) result(x, y) /= total;
  }
  return result;
}

Image CropAndScale(const Image& source, plan::Rect crop, plan::Size size) {
  Image result;
  for (int plane = 0; plane < 3; ++plane) {
    const plan::Size unit = plane == 0 ? plan::Size{1, 1} : source.subsampling;
    const int new_unit = plane == 0 ? 1 : 2;
    const plan::Size kept{(crop.width + unit.width - 1) / unit.width,
                          (crop.height + unit.height - 1) / unit.height};
    Grid grid = Grid::Of(kept, [&](int x, int y) {
      return source.planes[plane](crop.x / unit.width + x, crop.y / unit.height + y);
    });
    grid = ResampleRows(grid, Across(crop.width, unit.width), Across(size.width, new_unit),
                        size.width / new_unit);
    result.planes[plane] =
        Transposed(ResampleRows(Transposed(grid), Down(crop.height, unit.height),
                                Down(size.height, new_unit), size.height / new_unit));
  }
  return result;
}

Grid TurnAndPlace(const Grid& stored, plan::Orientation orientation, plan::Rect place,
                  plan::Size size, double bars) {
  const Grid turned = orientation.transpose ? Transposed(stored) : stored;
  Grid result = Grid::Of(size, [&](int, int) { return bars; });
  for (int y = 0; y < place.height; ++y) {
    for (int x = 0; x < place.width; ++x) {
      result(place.x + x, place.y + y) = turned(orientation.flip_x ? place.width - 1 - x : x,
                                                orientation.flip_y ? place.height - 1 - y : y);
    }
  }
  return result;
}

// ---- Colour ----

using Vector = std::array<double, 3>;
// Three columns.
using Matrix = std::array<Vector, 3>;

constexpr double kReferenceWhiteNits = 203;

double Determinant(const Matrix& m) {
  double sum = 0;
  for (int i = 0; i < 3; ++i) {
    sum +=
        m[0][i] * (m[1][(i + 1) % 3] * m[2][(i + 2) % 3] - m[1][(i + 2) % 3] * m[2][(i + 1) % 3]);
  }
  return sum;
}

// Cramer's rule.
Vector Solve(const Matrix& m, const Vector& v) {
  const double whole = Determinant(m);
  return {Determinant({v, m[1], m[2]}) / whole, Determinant({m[0], v, m[2]}) / whole,
          Determinant({m[0], m[1], v}) / whole};
}

Vector Scaled(const Vector& v, double gain) { return {v[0] * gain, v[1] * gain, v[2] * gain}; }

Vector Times(const Matrix& m, const Vector& v) {
  Vector result{};
  for (int i = 0; i < 3; ++i) result[i] = m[0][i] * v[0] + m[1][i] * v[1] + m[2][i] * v[2];
  return result;
}

// From the primaries' chromaticities and D65.
Matrix RgbToXyz(AVColorPrimaries primaries) {
  const auto xyz = [](double x, double y) { return Vector{x / y, 1, (1 - x - y) / y}; };
  Matrix m{xyz(0.64, 0.33), xyz(0.30, 0.60), xyz(0.15, 0.06)};
  if (primaries == AVCOL_PRI_BT2020) m = {xyz(0.708, 0.292), xyz(0.170, 0.797), xyz(0.131, 0.046)};
  if (primaries == AVCOL_PRI_SMPTE432) m = {xyz(0.68, 0.32), xyz(0.265, 0.69), xyz(0.15, 0.06)};
  const Vector amounts = Solve(m, xyz(0.3127, 0.3290));
  return {Scaled(m[0], amounts[0]), Scaled(m[1], amounts[1]), Scaled(m[2], amounts[2])};
}

// H.273, to Y from 0 to 1 and chroma from -0.5 to 0.5.
Matrix RgbToYcbcr(AVColorSpace matrix) {
  Vector k{0.2126, 0.7152, 0.0722};
  if (matrix == AVCOL_SPC_SMPTE170M) k = {0.299, 0.587, 0.114};
  if (matrix == AVCOL_SPC_BT2020_NCL) k = {0.2627, 0.6780, 0.0593};
  Matrix m{};
  for (int i = 0; i < 3; ++i) {
    m[i] = {k[i], ((i == 2 ? 1 : 0) - k[i]) / (2 - 2 * k[2]),
            ((i == 0 ? 1 : 0) - k[i]) / (2 - 2 * k[0])};
  }
  return m;
}

double NitsOfPq(double signal) {
  const double e = std::pow(signal, 1 / 78.84375);
  return 1e4 *
         std::pow(std::max(e - 0.8359375, 0.0) / (18.8515625 - 18.6875 * e), 1 / 0.1593017578125);
}

// BT.2100's EOTFs; HLG's for a display of 1000 nits.
Vector DisplayLight(Vector signal, AVColorTransferCharacteristic transfer) {
  for (double& e : signal) e = std::clamp(e, 0.0, 1.0);
  if (transfer == AVCOL_TRC_SMPTE2084) {
    return {NitsOfPq(signal[0]), NitsOfPq(signal[1]), NitsOfPq(signal[2])};
  }
  const double a = 0.17883277;
  const double c = 0.5 - a * std::log(4 * a);
  for (double& e : signal) e = e <= 0.5 ? e * e / 3 : (std::exp((e - c) / a) + 1 - 4 * a) / 12;
  return Scaled(signal, 1000 * std::pow(Times(RgbToYcbcr(AVCOL_SPC_BT2020_NCL), signal)[0], 0.2));
}

// BT.2390's EETF, with both black levels at zero.
double Eetf(double nits, double peak_nits) {
  const double e1 = std::min(1.0, PqOfNits(nits) / PqOfNits(peak_nits));
  const double max_lum = PqOfNits(kReferenceWhiteNits) / PqOfNits(peak_nits);
  const double ks = 1.5 * max_lum - 0.5;
  if (e1 < ks) return nits;
  const double t = (e1 - ks) / (1 - ks);
  const double e2 = (2 * t * t * t - 3 * t * t + 1) * ks + (t * t * t - 2 * t * t + t) * (1 - ks) +
                    (-2 * t * t * t + 3 * t * t) * max_lum;
  return NitsOfPq(e2 * PqOfNits(peak_nits));
}

Vector ToneMap(const Vector& signal, const pixel::ColorChange& change) {
  Vector light = DisplayLight(signal, change.from.transfer);
  const double brightest = std::ranges::max(light);
  if (brightest == 0) return {};
  light = Scaled(light, Eetf(brightest, change.peak_nits) / brightest / kReferenceWhiteNits);
  const Vector xyz = Times(RgbToXyz(change.from.primaries), light);
  light = Solve(RgbToXyz(AVCOL_PRI_BT709), xyz);
  // A colour outside the gamut moves towards the grey of its luminance, and is then dimmed to fit.
  const double saturation = xyz[1] / (xyz[1] - std::min(0.0, std::ranges::min(light)));
  for (double& component : light) component = xyz[1] + saturation * (component - xyz[1]);
  light = Scaled(light, 1 / std::max(1.0, std::ranges::max(light)));
  // BT.1886.
  for (double& component : light) component = std::pow(std::max(component, 0.0), 1 / 2.4);
  return light;
}

Vector MapColor(const Vector& levels, const pixel::ColorChange& change) {
  const double full = 256 - std::ldexp(1, 8 - change.source_depth);
  const Vector ycbcr =
      change.from.full_range
          ? Scaled({levels[0], levels[1] - 128, levels[2] - 128}, 1 / full)
          : Vector{(levels[0] - 16) / 219, (levels[1] - 128) / 224, (levels[2] - 128) / 224};
  Vector rgb = Solve(RgbToYcbcr(change.from.matrix), ycbcr);
  if (change.from.IsHdr() && !change.to.IsHdr()) rgb = ToneMap(rgb, change);
  const Vector mapped = Times(RgbToYcbcr(change.to.matrix), rgb);
  if (change.to.full_range) return {255 * mapped[0], 128 + 255 * mapped[1], 128 + 255 * mapped[2]};
  return {16 + 219 * mapped[0], 128 + 224 * mapped[1], 128 + 224 * mapped[2]};
}

// Each chroma sample serves its four pixels, and becomes their mean.
Image MapColors(const Image& source, const pixel::ColorChange& change) {
  Image result = source;
  for (const int plane : {1, 2}) std::ranges::fill(result.planes[plane].values, 0);
  const auto& [luma, cb, cr] = source.planes;
  for (int y = 0; y < luma.height; ++y) {
    for (int x = 0; x < luma.width; ++x) {
      const Vector mapped = MapColor({luma(x, y), cb(x / 2, y / 2), cr(x / 2, y / 2)}, change);
      result.planes[0](x, y) = mapped[0];
      for (const int plane : {1, 2}) result.planes[plane](x / 2, y / 2) += mapped[plane] / 4;
    }
  }
  return result;
}

// ---- Deinterlacing ----

// Five fields in a row, each given by the frame that holds it. The middle one lacks row y.
double MissingSample(const std::array<const Grid*, 5>& fields, int x, int y) {
  const auto at = [&](int time, int offset) {
    const Grid& grid = *fields[time + 2];
    int row = y + offset;
    while (row < 0) row += 2;
    while (row >= grid.height) row -= 2;
    return grid(x, row);
  };
  const auto woven = [&](int offset) { return (at(-1, offset) + at(1, offset)) / 2; };
  const auto change = [&](int time) {
    return std::abs(at(time, -1) - at(0, -1)) + std::abs(at(time, 1) - at(0, 1));
  };
  const double flicker = std::abs(at(-1, 0) - at(1, 0));
  double leeway = std::max({flicker, change(-2), change(2)}) / 2;
  if (leeway == 0) return woven(0);

  // The height of the comb's tooth that weaving would leave here, whichever way it points.
  for (const int sign : {1, -1}) {
    const double beyond = std::max(sign * (woven(-2) - at(0, -1)), sign * (woven(2) - at(0, 1)));
    leeway = std::max(
        leeway, std::min({sign * (woven(0) - at(0, -1)), sign * (woven(0) - at(0, 1)), beyond}));
  }
  double estimate = (19 * (at(0, -1) + at(0, 1)) - 3 * (at(0, -3) + at(0, 3))) / 32;
  if (std::abs(at(0, -1) - at(0, 1)) > flicker) {
    estimate += (22 * woven(0) - 15 * (woven(-2) + woven(2)) + 4 * (woven(-4) + woven(4))) / 64;
  }
  return std::clamp(estimate, woven(0) - leeway, woven(0) + leeway);
}

}  // namespace

double PqOfNits(double nits) {
  const double y = std::pow(nits / 1e4, 0.1593017578125);
  return std::pow((0.8359375 + 18.8515625 * y) / (1 + 18.6875 * y), 78.84375);
}

Image ReferenceConvert(const Image& source, const stage::Conversion& conversion) {
  const auto& [crop, place, orientation] = conversion.layout;
  const plan::Size stored =
      orientation.transpose ? plan::Size{place.height, place.width} : place.size();
  Image image = MapColors(CropAndScale(source, crop, stored), conversion.color);
  const double black = conversion.color.to.full_range ? 0 : 16;
  for (int plane = 0; plane < 3; ++plane) {
    const int unit = plane == 0 ? 1 : 2;
    image.planes[plane] = TurnAndPlace(
        image.planes[plane], orientation,
        {place.x / unit, place.y / unit, place.width / unit, place.height / unit},
        {conversion.size.width / unit, conversion.size.height / unit}, plane == 0 ? black : 128);
  }
  return image;
}

Image ReferenceDeinterlace(const Image& previous, const Image& current, const Image& next,
                           bool top_field_first, bool second_field) {
  const std::array<const Image*, 6> timeline{&previous, &previous, &current,
                                             &current,  &next,     &next};
  const bool top_field = top_field_first != second_field;
  Image result = current;
  for (int plane = 0; plane < 3; ++plane) {
    std::array<const Grid*, 5> fields{};
    for (int i = 0; i < 5; ++i) fields[i] = &timeline[second_field ? i + 1 : i]->planes[plane];
    Grid& grid = result.planes[plane];
    for (int y = top_field ? 1 : 0; y < grid.height; y += 2) {
      for (int x = 0; x < grid.width; ++x) grid(x, y) = MissingSample(fields, x, y);
    }
  }
  return result;
}

}  // namespace transcoded::test

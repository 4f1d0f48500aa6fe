#pragma once

#include <algorithm>
#include <cmath>
#include <string_view>

namespace transcoded {

// The qualities among which a search chooses. A lower number is better.
struct QualityScale {
  // Anything finer costs many bits that nobody sees.
  double finest = 0;
  double usual = 0;
  double worst = 0;
  // How many different qualities the encoders have in each unit.
  int divisions = 1;
  // A quality that is higher by this much takes about half the bits.
  double halving = 0;
  // Here the quantiser's step is about one level of a pixel. Grain can need it to reach a score.
  double finest_for_target = 0;

  QualityScale ForTarget() const {
    QualityScale wider = *this;
    wider.finest = finest_for_target;
    return wider;
  }
  double step() const { return 1.0 / divisions; }
  double Nearest(double quality) const {
    return std::clamp(std::round(quality * divisions) / divisions, finest, worst);
  }
};

// By FFmpeg's name for the codec.
inline QualityScale QualityScaleOf(std::string_view codec) {
  if (codec == "h264" || codec == "hevc") return {10, 23, 51, 10, 6, 4};
  return {8, 32, 63, 1, 13, 1};
}

// The tuning that gives an encoder a quality with a fraction.
inline constexpr char kFineQualityTuning[] = "fine-quality";

// A score this far under its target still counts as reaching it.
inline constexpr double kVmafTolerance = 0.5;

// The note of a result that has no room for every stretch.
inline constexpr char kQualitiesLeftOut[] = "there are too many shots to list the quality of each";

}  // namespace transcoded

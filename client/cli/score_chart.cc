#include "client/cli/score_chart.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/str_format.h"
#include "client/cli/text.h"

namespace transcoded::cli {
namespace {

using Scores = transcode::v1::Scores;

// The plot's place on a page of 960x360.
constexpr double kLeft = 50;
constexpr double kTop = 40;
constexpr double kWidth = 880;
constexpr double kHeight = 280;

struct Axes {
  double end = 0;
  double lowest = 0;

  double X(double time) const { return kLeft + kWidth * std::min(time / end, 1.0); }
  double Y(double vmaf) const { return kTop + kHeight * (100 - vmaf) / (100 - lowest); }
};

Axes AxesFor(const Scores& scores) {
  Axes axes{.end = 0.001, .lowest = 90};
  for (const Scores::Frame& frame : scores.frames()) {
    axes.end = std::max(axes.end, frame.time());
    axes.lowest = std::min(axes.lowest, 10 * std::floor(frame.vmaf() / 10));
  }
  return axes;
}

std::string Gridlines(const Axes& axes) {
  constexpr int kMostTimes = 10;
  std::string svg;
  for (int vmaf = 100; vmaf >= axes.lowest; vmaf -= axes.lowest >= 70 ? 5 : 10) {
    absl::StrAppendFormat(&svg,
                          "<path d='M%g %.1fh%g' stroke='#ddd'/>"
                          "<text x='%g' y='%.1f' text-anchor='end'>%d</text>\n",
                          kLeft, axes.Y(vmaf), kWidth, kLeft - 8, axes.Y(vmaf) + 4, vmaf);
  }
  int step = 1;
  for (const int longer : {2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600}) {
    if (axes.end > kMostTimes * step) step = longer;
  }
  while (axes.end > 1.0 * kMostTimes * step) step *= 2;
  for (int time = 0; time <= axes.end; time += step) {
    absl::StrAppendFormat(&svg, "<text x='%.1f' y='%g' text-anchor='middle'>%s</text>\n",
                          axes.X(time), kTop + kHeight + 20, ClockText(time));
  }
  return svg;
}

// Frames that share a column are drawn as their range, so that one bad frame still shows.
std::string Curve(const Scores& scores, const Axes& axes) {
  std::map<int64_t, std::pair<double, double>> columns;
  for (const Scores::Frame& frame : scores.frames()) {
    const double y = axes.Y(frame.vmaf());
    auto& [top, bottom] =
        columns.try_emplace(std::llround(axes.X(frame.time())), y, y).first->second;
    top = std::min(top, y);
    bottom = std::max(bottom, y);
  }
  std::string svg = "<polyline fill='none' stroke='#1f5fbf' stroke-linejoin='round' points='";
  for (const auto& [x, range] : columns)
    absl::StrAppendFormat(&svg, "%d,%.1f %d,%.1f ", x, range.first, x, range.second);
  return svg + "'/>\n";
}

}  // namespace

std::string DrawScoreChart(const Scores& scores) {
  const Axes axes = AxesFor(scores);
  std::string svg = absl::StrFormat(
      "<svg xmlns='http://www.w3.org/2000/svg' width='960' height='360' viewBox='0 0 960 360' "
      "font-family='sans-serif' font-size='13'>\n<rect width='960' height='360' fill='white'/>\n"
      "<text x='%g' y='24' font-size='15'>VMAF of each frame. The mean, %.2f, is dashed, and the "
      "worst seconds are shaded.</text>\n",
      kLeft, scores.vmaf());
  for (const Scores::Stretch& worst : scores.worst()) {
    if (worst.vmaf() >= scores.vmaf()) continue;
    absl::StrAppendFormat(&svg, "<rect x='%.1f' y='%g' width='%.1f' height='%g' fill='#fde0d8'/>\n",
                          axes.X(worst.start()), kTop,
                          std::max(axes.X(worst.end()) - axes.X(worst.start()), 2.0), kHeight);
  }
  svg += Gridlines(axes) + Curve(scores, axes);
  absl::StrAppendFormat(&svg,
                        "<path d='M%g %.1fh%g' stroke='#333' stroke-dasharray='6 4'/>\n</svg>\n",
                        kLeft, axes.Y(scores.vmaf()), kWidth);
  return svg;
}

}  // namespace transcoded::cli

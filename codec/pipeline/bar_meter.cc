#include "codec/pipeline/bar_meter.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace transcoded::pipeline {
namespace {

// Levels are those of 8-bit video, above black. A bar from tape is not quite black.
constexpr int kBrightestBarLevel = 12;
// How much brighter than the outermost line a bar's line may be: on average, and in a short run.
constexpr int kLineTolerance = 3;
constexpr int kRunTolerance = 20;
constexpr int kRun = 4;
// Next to the picture, a bar has the codec's ringing in it.
constexpr int kRinging = 8;
// The edge of a scaled picture is spread over so many lines.
constexpr int kEdgeWidth = 2;
constexpr int kThinnestBar = 4;

// One side of a picture, seen as lines that are counted from its border.
class Lines {
 public:
  Lines(const pixel::Planes& planes, bool columns, bool from_end, bool full_range)
      : planes_(planes), black_(full_range ? 0 : 16) {
    for (pixel::Plane& plane : planes_.plane) {
      if (columns) {
        std::swap(plane.x_step, plane.y_step);
        std::swap(plane.width, plane.height);
      }
      if (!from_end) continue;
      plane.address = pixel::AddressOf(plane, 0, plane.height - 1);
      plane.y_step = -plane.y_step;
    }
  }

  struct Levels {
    float mean = 0;
    // Of the brightest run. Noise averages out in a run, and a letter or a star does not.
    float peak = 0;
  };

  int count() const { return planes_.plane[0].height; }

  Levels LevelsOf(int line) const {
    const pixel::Plane& luma = planes_.plane[0];
    const int runs = luma.width / kRun;
    int64_t total = 0;
    int peak = 0;
    for (int run = 0; run < runs; ++run) {
      const int sum = SumOfRun(run, line);
      total += sum;
      peak = std::max(peak, sum);
    }
    return {LevelOf(static_cast<float>(total) / static_cast<float>(runs)),
            LevelOf(static_cast<float>(peak))};
  }

  // Deep blue is as dark as black.
  bool HasColor(int line) const {
    constexpr int kGreyTolerance = 8;
    return std::ranges::any_of(std::array{1, 2}, [&](int index) {
      const pixel::Plane& chroma = planes_.plane[index];
      int64_t sum = 0;
      for (int x = 0; x < chroma.width; ++x)
        sum += pixel::Load(chroma, x, line * chroma.height / count());
      return std::abs(sum / chroma.width / 256 - 128) > kGreyTolerance;
    });
  }

  // Whether most of the line is clearly brighter than that. A title or a lamp in the dark is not.
  bool IsMostlyAbove(int line, float level) const {
    const int runs = planes_.plane[0].width / kRun;
    int above = 0;
    for (int run = 0; run < runs; ++run)
      above += LevelOf(static_cast<float>(SumOfRun(run, line))) > level + 2 * kLineTolerance;
    return 3 * above > runs;
  }

 private:
  int SumOfRun(int run, int line) const {
    int sum = 0;
    for (int x = run * kRun; x < (run + 1) * kRun; ++x)
      sum += pixel::Load(planes_.plane[0], x, line);
    return sum;
  }
  float LevelOf(float run_sum) const { return run_sum / (kRun * 256) - black_; }

  pixel::Planes planes_;
  float black_;
};

struct Measure {
  int depth = 0;
  bool has_edge = false;
};

// Looks no deeper than `limit`.
Measure MeasureBar(const Lines& lines, int limit) {
  const Lines::Levels outermost = lines.LevelsOf(0);
  const float black = outermost.mean;
  if (black > kBrightestBarLevel || lines.HasColor(0)) return {};
  // The outermost line shows how noisy the bar is.
  const float brightest_run =
      black + std::clamp<float>(2 * (outermost.peak - black), kRunTolerance, 2 * kRunTolerance);
  int depth = 0;
  for (; depth < limit; ++depth) {
    const Lines::Levels levels = lines.LevelsOf(depth);
    if (levels.mean > black + kLineTolerance || levels.peak > brightest_run) break;
  }
  // The edge is the first line that is mostly picture. Only ringing may lie before it, which is
  // much fainter than the picture that causes it.
  float ringing = 0;
  for (int edge = depth; edge <= std::min(depth + kRinging, lines.count() - 2); ++edge) {
    const Lines::Levels levels = lines.LevelsOf(edge);
    const bool is_dwarfed = 5 * (levels.mean - black) < lines.LevelsOf(edge + 1).mean - black;
    if (!is_dwarfed && lines.IsMostlyAbove(edge, black)) {
      if (ringing > std::max<float>(2 * kRunTolerance, (levels.peak - black) / 2)) break;
      return {std::min(edge, limit), edge <= limit + kEdgeWidth};
    }
    ringing = std::max(ringing, levels.peak - black);
  }
  return {depth, false};
}

}  // namespace

BarMeter::BarMeter(plan::Size size, std::optional<plan::Rect> aperture)
    : size_(size), shown_(aperture.value_or(plan::Rect::Of(size))) {
  const bool measurable = std::min(shown_.width, shown_.height) >= 4 * kThinnestBar;
  bars_[kTop].depth = bars_[kBottom].depth = measurable ? shown_.height / 2 : 0;
  bars_[kLeft].depth = bars_[kRight].depth = measurable ? shown_.width / 2 : 0;
}

void BarMeter::Add(const stage::Picture& picture, bool full_range) {
  // No one crop suits a video whose size changes.
  if (picture.size != size_) bars_ = {};
  if (!MayHaveBars()) return;
  const pixel::Planes planes = picture.Cropped(shown_).Components();
  for (const Side side : {kTop, kBottom, kLeft, kRight}) {
    Bar& bar = bars_[side];
    if (bar.depth < kThinnestBar) continue;
    const Measure found = MeasureBar(Lines(planes, side == kLeft || side == kRight,
                                           side == kBottom || side == kRight, full_range),
                                     bar.depth);
    if (found.depth < bar.depth - kEdgeWidth) bar.edges = 0;
    bar.depth = found.depth;
    bar.edges += found.has_edge ? 1 : 0;
  }
}

bool BarMeter::MayHaveBars() const {
  return std::ranges::any_of(bars_, [](const Bar& bar) { return bar.depth >= kThinnestBar; });
}

int BarMeter::Depth(Side side) const {
  const Bar& bar = bars_[side];
  if (bar.depth < kThinnestBar) return 0;
  // Something in a bar, such as a subtitle, hides its edge. The bar opposite then vouches for it.
  const Bar& opposite = bars_[side ^ 1];
  const bool is_bar = bar.edges > 0 || (opposite.edges > 0 && opposite.depth >= bar.depth);
  // Chroma samples must stay whole, and it is the bar that gives way.
  return is_bar ? bar.depth / 2 * 2 : 0;
}

plan::Rect BarMeter::UprightPicture(plan::Orientation orientation) const {
  plan::Rect kept{Depth(kLeft), Depth(kTop), shown_.width - Depth(kLeft) - Depth(kRight),
                  shown_.height - Depth(kTop) - Depth(kBottom)};
  // So little, or black with no edge on two opposite sides, is a title and not a film.
  const auto is_unframed = [&](Side side) {
    return bars_[side].depth >= kThinnestBar && Depth(side) == 0;
  };
  if (kept.size() == shown_.size() || (is_unframed(kTop) && is_unframed(kBottom)) ||
      (is_unframed(kLeft) && is_unframed(kRight)) || kept.width < shown_.width / 5 ||
      kept.height < shown_.height / 5) {
    return {};
  }
  const plan::Size upright = orientation.Turn(shown_.size());
  if (orientation.transpose) kept = {kept.y, kept.x, kept.height, kept.width};
  if (orientation.flip_x) kept.x = upright.width - kept.x - kept.width;
  if (orientation.flip_y) kept.y = upright.height - kept.y - kept.height;
  return kept;
}

}  // namespace transcoded::pipeline

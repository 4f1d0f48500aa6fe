#include "server/daemon/jobs/size_search.h"

#include <numbers>

namespace transcoded::jobs {
namespace {

// Shares of the limit.
constexpr double kLeastFill = 0.9;
constexpr double kAimedFill = 0.96;

// If so many encodes are all too large, the next finds out whether any can fit.
constexpr int kMostEncodesTooLarge = 4;
// After so many, whatever fits will do.
constexpr int kMostFussyEncodes = 8;

}  // namespace

SizeSearch::SizeSearch(int64_t limit, const QualityScale& scale, double first_quality)
    : limit_(limit), scale_(scale), quality_(scale.Nearest(first_quality)) {}

SizeSearch::Verdict SizeSearch::Record(int64_t bytes) {
  ++encodes_;
  const double fill = static_cast<double>(std::max<int64_t>(bytes, 1)) / limit_;
  const Encode latest{quality_, std::log(fill / kAimedFill)};
  if (bytes <= limit_) {
    const bool none_between = too_large_ && quality_ - too_large_->quality < 1.5 * scale_.step();
    if (fill >= kLeastFill || quality_ <= scale_.finest || none_between ||
        encodes_ >= kMostFussyEncodes) {
      return Verdict::kAccept;
    }
    fitting_ = latest;
  } else {
    if (quality_ >= scale_.worst) return Verdict::kCannotFit;
    too_large_ = latest;
    // An encoder need not give the same size twice.
    if (fitting_ && fitting_->quality <= quality_) fitting_.reset();
  }
  quality_ = scale_.Nearest(NextQuality(latest));
  previous_ = latest;
  return Verdict::kEncodeAgain;
}

double SizeSearch::NextQuality(const Encode& latest) const {
  const double step = scale_.step();
  if (too_large_ && fitting_) {
    const double gap = fitting_->quality - too_large_->quality;
    if (gap < 1.5 * step || encodes_ >= kMostFussyEncodes) return fitting_->quality;
    double share = too_large_->excess / (too_large_->excess - fitting_->excess);
    // Where the line has not fitted so far, creeping along one end would take many encodes.
    if (encodes_ >= 4) share = std::clamp(share, 0.2, 0.8);
    return too_large_->quality + std::min(std::max(share * gap, step), gap - step);
  }
  if (too_large_ && encodes_ >= kMostEncodesTooLarge) return scale_.worst;
  const double usual_slope = std::numbers::ln2 / scale_.halving;
  double slope = usual_slope;
  if (previous_ && previous_->quality != latest.quality) {
    // Audio, which does not shrink, can make it very shallow.
    slope = std::clamp((previous_->excess - latest.excess) / (latest.quality - previous_->quality),
                       usual_slope / 16, usual_slope * 3);
  }
  const double change = latest.excess / slope;
  return latest.quality + (change > 0 ? std::max(change, step) : std::min(change, -step));
}

}  // namespace transcoded::jobs

#include "codec/plan/quality_search.h"

#include <numeric>
#include <utility>

namespace transcoded::plan {
namespace {

// Scores, counted from the target. A trial between the first two ends the search.
constexpr double kLeastGood = -0.25;
constexpr double kMostGood = 0.75;
constexpr double kAim = (kLeastGood + kMostGood) / 2;
constexpr double kMostTolerable = 1.5;

// What the usual quality scores on most video, and how far the logit falls as the bits halve.
constexpr double kUsualVmaf = 95;
constexpr double kLogitPerHalving = 0.8;
// Short of the target, twice the bits must buy this much.
constexpr double kLeastGainPerDoubling = 2;
// In halvings: how far one trial may be from the last. Fine trials are slow and large.
constexpr double kLongestCoarserJump = 2;
constexpr double kLongestFinerJump = 4.0 / 3;

// The margins keep it finite at both ends of the scale.
double Logit(double vmaf) {
  const double score = std::clamp(vmaf, 0.0, 100.0);
  return std::log((score + 1) / (101 - score));
}

double UsualSlope(const QualityScale& scale) { return kLogitPerHalving / scale.halving; }

double CredibleSlope(double slope, const QualityScale& scale) {
  return std::clamp(slope, UsualSlope(scale) / 8, UsualSlope(scale) * 3);
}

}  // namespace

QualitySearch::QualitySearch(double target, const QualityScale& scale, QualityGuess guess,
                             std::optional<int64_t> budget)
    : target_(target),
      most_good_(target + kMostGood),
      scale_(scale),
      guess_(guess),
      budget_(budget) {}

// Blank shots lift the video's mean, so the others then keep to the lower half of what is good.
void QualitySearch::FollowMean(double vmaf) {
  if (vmaf > target_ + kMostGood) most_good_ = target_ + kAim;
}

double QualitySearch::Aim() const { return std::midpoint(target_ + kLeastGood, most_good_); }

std::optional<double> QualitySearch::Next() const {
  if (trials_.empty()) return scale_.Nearest(guess_.quality);
  if (trials() >= kMostTrials) return std::nullopt;
  const Trial* passed = nullptr;
  const Trial* failed = nullptr;
  // Each trial lay between these two, so the latest of each kind is the nearest.
  for (const Trial& trial : trials_) {
    const bool passes = trial.vmaf >= target_ + kLeastGood;
    if (passes && trial.vmaf <= most_good_) return std::nullopt;
    (passes ? passed : failed) = &trial;
  }
  if (passed != nullptr && failed != nullptr) return Between(*passed, *failed);
  return passed != nullptr ? Coarser(*passed) : Finer(trials_.back());
}

bool QualitySearch::Record(const Trial& trial) {
  const bool wins = trials_.empty() || Beats(trial, best_);
  if (wins) best_ = trial;
  trials_.push_back(trial);
  return wins;
}

bool QualitySearch::Beats(const Trial& trial, const Trial& other) const {
  if (budget_ && trial.quality < trials_.front().quality &&
      (trial.bytes > *budget_ || trial.vmaf < target_ - kVmafTolerance)) {
    return false;
  }
  const auto rank = [this](const Trial& one) {
    const double excess = one.vmaf - target_;
    const double doublings = std::log2(static_cast<double>(one.bytes + 1));
    if (excess < -kVmafTolerance) {
      // A picture that is far too small scores nothing at any quality, and must still look right.
      if (one.quality > scale_.usual) return std::pair(0, -one.quality);
      return std::pair(1, one.vmaf - kLeastGainPerDoubling * doublings);
    }
    if (excess > kMostTolerable) return std::pair(2, -doublings);
    return excess < kLeastGood ? std::pair(3, excess) : std::pair(4, -doublings);
  };
  return rank(trial) > rank(other);
}

std::optional<double> QualitySearch::SlopeAt(const Trial& trial) const {
  std::optional<double> slope;
  double nearest = HUGE_VAL;
  for (const Trial& other : trials_) {
    const double apart = other.quality - trial.quality;
    // Between close neighbours, the encoder's noise would drown it.
    if (std::abs(apart) < scale_.halving / 4 || std::abs(apart) >= nearest) continue;
    nearest = std::abs(apart);
    slope = (Logit(trial.vmaf) - Logit(other.vmaf)) / apart;
  }
  return slope;
}

double QualitySearch::QualityForAim(const Trial& from) const {
  return from.quality + (Logit(from.vmaf) - Logit(Aim())) /
                            CredibleSlope(SlopeAt(from).value_or(guess_.slope), scale_);
}

std::optional<double> QualitySearch::Between(const Trial& passed, const Trial& failed) const {
  const double gap = failed.quality - passed.quality;
  if (gap < 1.5 * scale_.step()) return std::nullopt;
  double share = (Logit(passed.vmaf) - Logit(Aim())) / (Logit(passed.vmaf) - Logit(failed.vmaf));
  // Where the line has not fitted so far, creeping along one end would take many trials.
  if (trials() >= 4) share = std::clamp(share, 0.25, 0.75);
  return scale_.Nearest(passed.quality +
                        std::min(std::max(share * gap, scale_.step()), gap - scale_.step()));
}

std::optional<double> QualitySearch::Coarser(const Trial& passed) const {
  if (passed.quality >= scale_.worst) return std::nullopt;
  return scale_.Nearest(std::clamp(QualityForAim(passed), passed.quality + scale_.step(),
                                   passed.quality + kLongestCoarserJump * scale_.halving));
}

std::optional<double> QualitySearch::Finer(const Trial& failed) const {
  if (failed.quality <= scale_.finest) return std::nullopt;
  // A score levels off below its ceiling. But that of grain rises faster once it is kept.
  constexpr double kMostSteepening = 3;
  if (const std::optional<double> slope = SlopeAt(failed);
      slope && failed.quality <= scale_.usual &&
      Logit(failed.vmaf) + kMostSteepening * *slope * (failed.quality - scale_.finest) <
          Logit(target_ - kVmafTolerance)) {
    return std::nullopt;
  }
  const double wanted = QualityForAim(failed);
  constexpr double kErrorOfSize = 1.25;
  const double bytes = failed.bytes * std::exp2((failed.quality - wanted) / scale_.halving);
  if (budget_ && bytes > kErrorOfSize * *budget_) return std::nullopt;
  return scale_.Nearest(std::clamp(wanted, failed.quality - kLongestFinerJump * scale_.halving,
                                   failed.quality - scale_.step()));
}

bool QualitySearch::overshot() const { return best_.vmaf > target_ + kMostTolerable; }

QualityGuess QualitySearch::Hindsight() const {
  if (!reached()) return {scale_.usual, guess_.slope};
  const double slope = CredibleSlope(SlopeAt(best_).value_or(guess_.slope), scale_);
  const double reach = scale_.halving / 3;
  return {std::clamp(QualityForAim(best_), best_.quality - reach, best_.quality + reach),
          (slope + guess_.slope) / 2};
}

QualityPredictor::QualityPredictor(double target, const QualityScale& scale)
    : scale_(scale),
      // A target near 100 may well be out of reach, which is best found out from a cheap trial.
      latest_{
          scale.usual + std::max(Logit(kUsualVmaf) - Logit(target + kAim), 0.0) / UsualSlope(scale),
          UsualSlope(scale)},
      typical_quality_(latest_.quality) {}

QualityGuess QualityPredictor::Guess(bool same_shot) const {
  return same_shot ? latest_
                   : QualityGuess{typical_quality_, (latest_.slope + UsualSlope(scale_)) / 2};
}

void QualityPredictor::Learn(const QualitySearch& search) {
  latest_ = search.Hindsight();
  // A blank picture passes at any quality.
  if (search.reached() && !search.overshot() && search.best().quality < scale_.worst)
    typical_quality_ = std::midpoint(typical_quality_, latest_.quality);
}

}  // namespace transcoded::plan

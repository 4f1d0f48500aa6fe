#pragma once

// Finds the cheapest quality that reaches a VMAF, in few trial encodes. Pure.

#include <cstdint>
#include <optional>
#include <vector>

#include "base/quality_scale.h"

namespace transcoded::plan {

struct Trial {
  double quality = 0;
  double vmaf = 0;
  int64_t bytes = 0;
};

// Where a search begins.
struct QualityGuess {
  double quality = 0;
  // How fast the score's logit falls with the quality. It is close to a straight line.
  double slope = 0;
};

// The search for one stretch of one rendition.
class QualitySearch {
 public:
  static constexpr int kMostTrials = 7;

  // With a budget, a quality finer than the guess is taken only if it reaches the target in so many
  // bytes.
  QualitySearch(double target, const QualityScale& scale, QualityGuess guess,
                std::optional<int64_t> budget = {});

  // Before the first trial: takes the mean score of the stretches before this one.
  void FollowMean(double vmaf);

  // The quality to try. Unset once the search is over.
  std::optional<double> Next() const;
  // Returns whether this is the best trial so far.
  bool Record(const Trial& trial);

  int trials() const { return static_cast<int>(trials_.size()); }
  // These need a trial.
  const Trial& best() const { return best_; }
  bool reached() const { return best_.vmaf >= target_ - kVmafTolerance; }
  bool overshot() const;
  // The guess that would have suited this stretch.
  QualityGuess Hindsight() const;

 private:
  double Aim() const;
  bool Beats(const Trial& trial, const Trial& other) const;
  // Unset unless another trial is far enough from this one to measure it.
  std::optional<double> SlopeAt(const Trial& trial) const;
  double QualityForAim(const Trial& from) const;
  std::optional<double> Between(const Trial& passed, const Trial& failed) const;
  std::optional<double> Coarser(const Trial& passed) const;
  std::optional<double> Finer(const Trial& failed) const;

  double target_;
  // The highest score that ends the search.
  double most_good_;
  QualityScale scale_;
  QualityGuess guess_;
  std::optional<int64_t> budget_;
  std::vector<Trial> trials_;
  Trial best_;
};

// Guesses each stretch's quality from those before it.
class QualityPredictor {
 public:
  QualityPredictor(double target, const QualityScale& scale);

  QualityGuess Guess(bool same_shot) const;
  void Learn(const QualitySearch& search);

 private:
  QualityScale scale_;
  QualityGuess latest_;
  // A moving average, since one shot says little of the next.
  double typical_quality_;
};

}  // namespace transcoded::plan

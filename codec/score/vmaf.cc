#include "codec/score/vmaf.h"

#include <algorithm>
#include <cmath>

#include "codec/score/vmaf_model.h"

namespace transcoded::score {
namespace {

// Support vector regression with a Gaussian kernel.
double Predict(ModelInput input) {
  for (size_t i = 0; i < input.size(); ++i) input[i] = input[i] * kSlopes[i] + kIntercepts[i];
  double sum = -kRho;
  for (const SupportVector& vector : kSupportVectors) {
    double distance = 0;
    for (size_t i = 0; i < input.size(); ++i)
      distance += (input[i] - vector.position[i]) * (input[i] - vector.position[i]);
    sum += vector.weight * std::exp(-kGamma * distance);
  }
  return std::clamp((sum - kScoreIntercept) / kScoreSlope, 0.0, 100.0);
}

}  // namespace

std::vector<double> VmafOf(std::span<const Features> frames) {
  std::vector<double> scores;
  for (size_t i = 0; i < frames.size(); ++i) {
    const Features& frame = frames[i];
    // The lesser of the two, so that a cut does not count as motion.
    const double motion = std::min(frame.motion, frames[std::min(i + 1, frames.size() - 1)].motion);
    scores.push_back(
        Predict({frame.detail, motion, frame.vif[0], frame.vif[1], frame.vif[2], frame.vif[3]}));
  }
  return scores;
}

}  // namespace transcoded::score

#pragma once

#include <optional>
#include <vector>

#include "codec/pipeline/rate_buffer.h"
#include "codec/pipeline/trial_encoder.h"
#include "codec/plan/quality_search.h"
#include "codec/plan/target_plan.h"

namespace transcoded::pipeline {

// The best trial of one stretch of a variant.
struct BestTrial {
  TrialEncode encode;
  // Unset for a variant that has no target, and for a stretch that has no frame.
  std::optional<plan::QualitySearch> search;

  plan::VideoTotals Totals() const {
    const int64_t frames = encode.report.frames;
    if (!search) return {encode.file().bytes, frames};
    return {encode.file().bytes, frames, search->reached() ? 0 : frames,
            search->best().vmaf * frames};
  }
};

// Searches the stretches of a plan's variants, in order of time.
class StretchSearcher {
 public:
  // Both must outlive this.
  StretchSearcher(const ExtraPass& pass, const plan::Plan& plan);

  // By variant. The range is as for a TrialEncoder.
  absl::StatusOr<std::vector<BestTrial>> Search(const std::optional<PartRange>& range,
                                                bool same_shot);

 private:
  plan::QualitySearch BeginSearch(size_t variant, const std::vector<BestTrial>& earlier,
                                  bool same_shot) const;
  absl::Status RunTrials(size_t variant, const std::optional<PartRange>& range, BestTrial& winner);

  const plan::Plan& plan_;
  TrialEncoder encoder_;
  // By variant.
  std::vector<plan::QualityPredictor> predictors_;
  std::vector<RateBuffer> buffers_;
  std::vector<plan::VideoTotals> totals_;
};

}  // namespace transcoded::pipeline

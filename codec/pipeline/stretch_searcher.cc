#include "codec/pipeline/stretch_searcher.h"

#include "base/errors.h"
#include "base/status_macros.h"

namespace transcoded::pipeline {

StretchSearcher::StretchSearcher(const ExtraPass& pass, const plan::Plan& plan)
    : plan_(plan), encoder_(pass, plan), totals_(plan.variants.size()) {
  for (const plan::VariantPlan& variant : plan.variants) {
    const plan::RenditionPlan& rendition = variant.rendition.value();
    predictors_.emplace_back(rendition.target.value_or(plan::QualityTarget{}).vmaf,
                             plan::ScaleOfStretches(rendition.encoder));
    buffers_.emplace_back(rendition.encoder);
  }
}

absl::StatusOr<std::vector<BestTrial>> StretchSearcher::Search(
    const std::optional<PartRange>& range, bool same_shot) {
  std::vector<BestTrial> winners;
  for (size_t variant = 0; variant < plan_.variants.size(); ++variant) {
    const plan::RenditionPlan& rendition = plan_.variants[variant].rendition.value();
    BestTrial winner;
    if (rendition.target) {
      winner.search = BeginSearch(variant, winners, same_shot);
      RETURN_IF_ERROR(RunTrials(variant, range, winner));
    } else {
      ASSIGN_OR_RETURN(winner.encode, encoder_.Run(variant, rendition.encoder, range));
    }
    if (winner.search) predictors_[variant].Learn(*winner.search);
    for (const media::PacketPtr& packet : winner.encode.packets) buffers_[variant].Take(*packet);
    totals_[variant].Add(winner.Totals());
    winners.push_back(std::move(winner));
  }
  return winners;
}

// A lower rung has the quality of the rung above, unless it reaches the target in fewer bytes.
plan::QualitySearch StretchSearcher::BeginSearch(size_t variant,
                                                 const std::vector<BestTrial>& earlier,
                                                 bool same_shot) const {
  const plan::RenditionPlan& rendition = plan_.variants[variant].rendition.value();
  const plan::QualityTarget& target = rendition.target.value();
  plan::QualityGuess guess = predictors_[variant].Guess(same_shot);
  std::optional<int64_t> budget;
  if (target.rung_above) {
    if (const std::optional<plan::QualitySearch>& above = earlier[*target.rung_above].search) {
      guess.quality = above->best().quality;
      budget = above->reached() ? above->best().bytes : 0;
    }
  }
  plan::QualitySearch search(target.vmaf, plan::ScaleOfStretches(rendition.encoder), guess, budget);
  search.FollowMean(totals_[variant].vmaf());
  return search;
}

absl::Status StretchSearcher::RunTrials(size_t variant, const std::optional<PartRange>& range,
                                        BestTrial& winner) {
  plan::QualitySearch& search = winner.search.value();
  plan::EncoderSettings settings = plan_.variants[variant].rendition.value().encoder;
  if (range) settings.rate.initial_buffer_bits = buffers_[variant].bits();
  while (const std::optional<double> quality = search.Next()) {
    settings.tuning.fine_quality = quality;
    ASSIGN_OR_RETURN(TrialEncode trial, encoder_.Run(variant, settings, range));
    if (trial.report.frames == 0) {
      winner = {std::move(trial)};
      break;
    }
    const std::optional<double> vmaf = trial.file().vmaf;
    if (!vmaf) return Error(kInternal, "a trial encode was not scored");
    if (search.Record({*quality, *vmaf, trial.file().bytes})) winner.encode = std::move(trial);
  }
  return absl::OkStatus();
}

}  // namespace transcoded::pipeline

#include "codec/pipeline/target_quality.h"

#include <utility>

#include "base/errors.h"
#include "base/status_macros.h"
#include "codec/pipeline/shot_finder.h"
#include "codec/pipeline/stretch_searcher.h"
#include "codec/pipeline/stretch_writer.h"
#include "codec/plan/target_plan.h"

namespace transcoded::pipeline {
namespace {

absl::StatusOr<std::vector<Micros>> FindCuts(const ExtraPass& pass, const plan::Request& request,
                                             TimeRange time) {
  std::vector<Micros> cuts;
  if (time.end - time.start < 2 * plan::kShortestStretch) return cuts;
  const absl::StatusOr<std::vector<Shot>> shots = FindShots(pass, request, time);
  // A part may have no frame. If the input is at fault, the trials will say how.
  if (Is(shots.status(), kInvalidSpec) || Is(shots.status(), kBadInput)) return cuts;
  RETURN_IF_ERROR(shots.status());
  for (const Shot& shot : *shots) cuts.push_back(shot.time.start);
  return cuts;
}

// Returns for each variant whether it stays.
absl::StatusOr<std::vector<bool>> ChooseQualitiesOf(const ExtraPass& pass, plan::Plan& plan) {
  ASSIGN_OR_RETURN(const std::vector<BestTrial> winners,
                   StretchSearcher(pass, plan).Search(std::nullopt, /*same_shot=*/false));
  plan.notes.Add(
      "one quality was chosen for the whole video, since this job cannot be cut into shots");
  std::vector<plan::VideoTotals> totals;
  for (size_t variant = 0; variant < winners.size(); ++variant) {
    totals.push_back(winners[variant].Totals());
    const std::optional<plan::QualitySearch>& search = winners[variant].search;
    if (!search) continue;
    plan::RenditionPlan& rendition = plan.variants[variant].rendition.value();
    rendition.encoder.tuning.fine_quality = search->best().quality;
    rendition.target.value().trials = search->trials();
    plan::TellOfMiss(*search, plan, variant, plan.notes);
  }
  return plan::DropNeedlessRungs(totals, plan);
}

}  // namespace

absl::StatusOr<Report> MakeTargetPart(const ExtraPass& pass, const TargetPart& part) {
  const PartRange& whole = part.range;
  const TimeRange time{whole.BeginTime(), whole.end ? ToMicros(*whole.end, whole.time_base)
                                                    : part.plan.expected_duration.value()};
  ASSIGN_OR_RETURN(const std::vector<Micros> cuts, FindCuts(pass, part.request, time));
  const std::vector<plan::Stretch> stretches = plan::PlanStretches(part.plan, time, cuts);

  StretchSearcher searcher(pass, part.plan);
  StretchWriter writer(part, pass.tracker);
  for (size_t i = 0; i < stretches.size(); ++i) {
    const bool last = i + 1 == stretches.size();
    const TimeRange covered{stretches[i].begin, last ? time.end : stretches[i + 1].begin};
    PartRange range = whole;
    if (i > 0) range.begin = ToTicks(covered.start, range.time_base);
    if (!last) {
      range.end = ToTicks(covered.end, range.time_base);
      range.ends_at_keyframe = false;
    }
    ASSIGN_OR_RETURN(std::vector<BestTrial> winners,
                     searcher.Search(range, stretches[i].same_shot));
    RETURN_IF_ERROR(writer.Append(covered, std::move(winners)));
  }
  return writer.Finish();
}

absl::Status ChooseWholeQualities(ExtraPass& pass, std::span<plan::Plan* const> plans) {
  const std::vector<chain::EncoderKind> all = std::exchange(pass.placement.encoders, {});
  size_t next = 0;
  for (plan::Plan* plan : plans) {
    ExtraPass own = pass;
    std::vector<chain::EncoderKind>& encoders = own.placement.encoders;
    encoders.clear();
    for (const plan::VariantPlan& variant : plan->variants) {
      if (variant.rendition && next < all.size()) encoders.push_back(all[next++]);
    }
    std::vector<bool> kept(encoders.size(), true);
    if (plan::HasTarget(*plan)) {
      ASSIGN_OR_RETURN(kept, ChooseQualitiesOf(own, *plan));
    }
    for (size_t i = 0; i < encoders.size(); ++i) {
      if (kept[i]) pass.placement.encoders.push_back(encoders[i]);
    }
  }
  return absl::OkStatus();
}

void ListWholeQualities(const plan::Plan& plan, Report& report) {
  for (size_t variant = 0; variant < plan.variants.size(); ++variant) {
    const std::optional<plan::RenditionPlan>& rendition = plan.variants[variant].rendition;
    Report::File& file = report.files[variant];
    if (!rendition || !rendition->target || !rendition->encoder.tuning.fine_quality || !file.vmaf)
      continue;
    file.qualities.push_back({{Micros(0), report.duration},
                              *rendition->encoder.tuning.fine_quality,
                              *file.vmaf,
                              rendition->target->trials});
  }
}

}  // namespace transcoded::pipeline

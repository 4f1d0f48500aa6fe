#include "server/daemon/jobs/split_plan.h"

#include <algorithm>
#include <limits>
#include <utility>
#include "base/status_macros.h"

namespace transcoded::jobs {

absl::StatusOr<std::optional<SplitPlan>> PlanSplit(const Job& job, int least_parts) {
  // For a job that is cut on a full machine, so that it can still use some room that frees up.
  constexpr int kLeastWindow = 3;
  SplitPlan plan{.duration_us = std::numeric_limits<int64_t>::max()};
  int max_parts = std::numeric_limits<int>::max();
  // Even one part of stills is quicker than a whole task.
  bool only_stills = true;
  for (const int output : job.AllOutputs()) {
    const wire::PlanSummary& summary = job.plan(output);
    if (summary.max_parts() > 0 && !summary.encodes().empty()) {
      plan.split_outputs.push_back(output);
      plan.duration_us = std::min(plan.duration_us, summary.duration_us());
      max_parts = std::min(max_parts, summary.duration_us() > 0 ? summary.max_parts() : 1);
      only_stills = only_stills && summary.numbered_stills();
    } else if (!summary.has_decode() || summary.single_still()) {
      plan.whole_outputs.push_back(output);
    } else {
      return std::nullopt;
    }
  }
  schedule::Demand video = job.DemandOf(plan.split_outputs);
  video.work.audio_encodes = 0;
  const int fewest = only_stills ? 1 : 2;
  if (job.start().no_split() || video.live || video.decode_device || plan.split_outputs.empty() ||
      max_parts < fewest) {
    return std::nullopt;
  }
  schedule::Split& split = plan.split;
  RETURN_IF_ERROR(job.AwaitDevices([&]() -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(const std::optional<schedule::Split> found,
                     job.services().fleet.PlanSplit(video, max_parts));
    split = found.value_or(schedule::Split());
    return found.has_value();
  }));
  if (split.parts < least_parts) {
    split.parts = std::min({least_parts, max_parts, schedule::kMaxParts});
    split.window = std::max(split.window, kLeastWindow);
  }
  if (split.parts < fewest) return std::nullopt;
  return plan;
}

}  // namespace transcoded::jobs

#include "server/daemon/jobs/job_split.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/status_macros.h"

namespace transcoded::jobs {
namespace {

absl::Status LayOut(const Job& job, const schedule::Demand& video, int max_parts,
                    schedule::PartLayout& split) {
  return job.AwaitDevices([&]() -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(const std::optional<schedule::PartLayout> found,
                     job.services().fleet.LayOutParts(video, max_parts));
    split = found.value_or(schedule::PartLayout());
    return found.has_value();
  });
}

}  // namespace

absl::StatusOr<std::optional<JobSplit>> SplitJob(const Job& job, int min_parts) {
  // For a job that is cut on a full machine, so that it can still use some room that frees up.
  constexpr int kMinPartsInFlight = 3;
  JobSplit plan{.duration_us = std::numeric_limits<int64_t>::max()};
  int max_parts = std::numeric_limits<int>::max();
  // Even one part of stills is quicker than a whole task.
  bool only_stills = true;
  // And only a part can give each shot its own quality.
  bool has_target = false;
  for (const int output : job.AllOutputs()) {
    const wire::PlanSummary& summary = job.plan(output);
    if (summary.max_parts() > 0 && !summary.encodes().empty()) {
      plan.split_outputs.push_back(output);
      plan.duration_us = std::min(plan.duration_us, summary.duration_us());
      max_parts = std::min(max_parts, summary.duration_us() > 0 ? summary.max_parts() : 1);
      // Sprites and arrays are made of bare pixels.
      only_stills =
          only_stills && (summary.numbered_stills() || summary.encodes(0).codec() == "rawvideo");
      has_target = has_target || std::ranges::any_of(job.outputs()[output].spec.renditions(),
                                                     &v1::Rendition::has_target_vmaf);
    } else if (!summary.has_decode() || summary.single_still()) {
      plan.unsplit_outputs.push_back(output);
    } else {
      return std::nullopt;
    }
  }
  schedule::Demand video = job.DemandOf(plan.split_outputs);
  video.work.audio_encodes = 0;
  const int fewest = only_stills || has_target ? 1 : 2;
  const bool no_split = job.start().no_split();
  if (no_split) max_parts = has_target ? 1 : 0;
  if (video.live || video.decode_device || plan.split_outputs.empty() || max_parts < fewest) {
    return std::nullopt;
  }
  schedule::PartLayout& split = plan.split;
  RETURN_IF_ERROR(LayOut(job, video, max_parts, split));
  const int max_cuda_parts = job.plan(plan.split_outputs.front()).max_cuda_parts();
  if (!only_stills && !no_split && split.parts == max_parts && max_cuda_parts > max_parts &&
      split.encoders.cuda.count() == video.work.encodes.size()) {
    RETURN_IF_ERROR(LayOut(job, video, max_cuda_parts, split));
  }
  if (split.parts < min_parts) {
    split.parts = std::min({min_parts, max_parts, schedule::kMaxParts});
    split.max_in_flight = std::max(split.max_in_flight, kMinPartsInFlight);
  }
  // A part holds a descriptor for each of its outputs. Those of the further inputs count for less,
  // since it holds them only while it is queued.
  const int descriptors =
      static_cast<int>(plan.split_outputs.size()) + job.start().inputs_size() / 8;
  split.max_in_flight =
      std::min(split.max_in_flight, std::max(schedule::kMaxPartsInFlight / descriptors, 2));
  if (split.parts < fewest) return std::nullopt;
  return plan;
}

}  // namespace transcoded::jobs

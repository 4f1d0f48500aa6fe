#include "codec/pipeline/inspect.h"

#include <algorithm>

#include "base/analysis_threads.h"
#include "base/status_macros.h"
#include "codec/media/clock.h"
#include "codec/media/probe.h"
#include "codec/media/ts_indexer.h"
#include "codec/pipeline/bar_finder.h"
#include "codec/plan/part_plan.h"
#include "codec/plan/target_plan.h"

namespace transcoded::pipeline {
namespace {

constexpr int64_t kMaxPartCount = 100'000;
// An index is read from the top, which does not pay for a short range far into the input.
constexpr int kMostSkippedPerKept = 20;

// Moves the demuxer.
absl::Status CountParts(media::Demuxer& demuxer, Inspection& inspection) {
  const std::vector<plan::Plan>& plans = inspection.plans;
  const auto plan = std::ranges::find(plans, true, &plan::Plan::splittable);
  if (plan == plans.end()) return absl::OkStatus();
  const std::optional<plan::VideoPlan>& video = plan->video;
  const Micros duration = plan->expected_duration.value_or(Micros(0));
  const bool has_pieces = !plan->pieces.empty();
  const bool unindexed =
      !has_pieces && plan::NeedsIndexToSplit(inspection.source) && demuxer.index() == nullptr;
  if (!video || (unindexed && plan->start_offset > kMostSkippedPerKept * duration))
    return absl::OkStatus();

  int64_t keyframes = kMaxPartCount;
  const auto parts_of = [&](Micros length) {
    return static_cast<int>(std::min({duration / length, keyframes, kMaxPartCount}));
  };
  if (parts_of(plan::ShortestPart(plans)) >= 2 && !unindexed && !has_pieces) {
    // Matroska reads its index only when it first seeks.
    const Micros end = plan->origin + duration;
    RETURN_IF_ERROR(demuxer.SeekBefore(video->source.track, end));
    keyframes = demuxer.CountKeyframes(video->source.track, plan->origin, end);
  }
  // Even a single part of stills at a frame rate is worth making, since it can skip pictures.
  const bool skips =
      !unindexed && !has_pieces && std::ranges::all_of(plans, [](const plan::Plan& one) {
        return !one.splittable || (one.IsImages() && one.video && one.video->constant_rate);
      });
  const int parts = parts_of(plan::ShortestPart(plans));
  // Only a part can encode each shot by itself.
  const bool by_shot = std::ranges::any_of(plans, plan::HasTarget);
  inspection.max_parts = parts >= 2 ? parts : static_cast<int>(skips || by_shot);
  inspection.max_cuda_parts = parts >= 2 ? parts_of(plan::ShortestCudaPart(plans)) : 0;
  inspection.needs_analysis = unindexed && inspection.max_parts > 0;
  return absl::OkStatus();
}

absl::StatusOr<Inspection> PlanInput(const ProbedInput& input, const JobDescription& job) {
  Inspection inspection{.source = input.source};
  ASSIGN_OR_RETURN(inspection.plans, plan::PlanJob(input.source, job.requests, job.limits));
  // An input that cannot seek may still be read from the top.
  CountParts(*input.demuxer, inspection).IgnoreError();
  return inspection;
}

}  // namespace

absl::StatusOr<plan::SourceInfo> ProbeInput(media::ByteSource& bytes, const plan::Limits& limits) {
  ASSIGN_OR_RETURN(const std::unique_ptr<media::Demuxer> demuxer,
                   media::Demuxer::Open(bytes, limits, media::Demuxer::Probing::kThorough));
  return media::Probe(*demuxer, limits);
}

absl::StatusOr<Inspection> Inspect(media::ByteSource& bytes, const JobDescription& job,
                                   media::ProgressTracker& tracker) {
  ASSIGN_OR_RETURN(ProbedInput input, OpenInput(bytes, job));
  RETURN_IF_ERROR(OpenFurtherInputs(job, Measuring::kQuick, tracker, input));
  return PlanInput(input, job);
}

absl::StatusOr<Inspection> Analyse(media::ByteSource& bytes, const JobDescription& job,
                                   media::ProgressTracker& tracker) {
  plan::Analysis analysis;
  ASSIGN_OR_RETURN(ProbedInput input, OpenInput(bytes, job));
  if (std::ranges::any_of(job.requests, &plan::Request::AwaitsPicture)) {
    ASSIGN_OR_RETURN(analysis.picture, FindPicture(input, job.limits, kBarSearchThreads, tracker));
    return Inspection{.source = input.source, .analysis = analysis};
  }
  const plan::Request& request = job.requests.front();
  if (plan::NeedsIndexToSplit(input.source)) {
    // A task reads a little past its end, for tracks that are stored late.
    std::optional<Micros> enough;
    if (request.duration) enough = request.start + *request.duration + 2 * media::kLongestPause;
    ASSIGN_OR_RETURN(analysis.index, media::IndexTransportStream(bytes, *input.demuxer,
                                                                 input.source, enough, tracker));
    // A whole task looks for the start by the input's own clock.
    if (request.start > Micros(0) && analysis.index.value().leaps > 0) {
      return Error(kCannotSplit, "a start cannot be placed on a clock that leaps");
    }
  }
  ApplyAnalysis(analysis, input);
  RETURN_IF_ERROR(OpenFurtherInputs(job, Measuring::kQuick, tracker, input));
  absl::StatusOr<Inspection> inspection = PlanInput(input, job);
  // The header's duration was good enough to plan with, so a whole task may yet succeed.
  if (!inspection.ok()) return Error(kCannotSplit, inspection.status().message());
  inspection->analysis = analysis;
  return inspection;
}

}  // namespace transcoded::pipeline

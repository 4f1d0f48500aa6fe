#include "codec/pipeline/input.h"

#include <algorithm>

#include "base/status_macros.h"
#include "codec/media/probe.h"
#include "codec/pipeline/piece_probe.h"
#include "codec/pipeline/track_ends.h"
#include "codec/plan/edit_plan.h"

namespace transcoded::pipeline {
namespace {

// Whether the job fades, or adds something whose time is compared with the input's end.
bool NeedsEnds(const JobDescription& job) {
  const auto begins_late = [](const plan::Overlay& overlay) {
    return overlay.shown.start > Micros(0);
  };
  return std::ranges::any_of(job.requests, [&](const plan::Request& request) {
    return request.fade > Micros(0) || !request.audio.input.empty() ||
           !request.subtitles.AllFiles().empty() ||
           std::ranges::any_of(request.overlays, begins_late);
  });
}

bool SpreadsFrames(const JobDescription& job) {
  return std::ranges::any_of(job.requests,
                             [](const plan::Request& request) { return request.frame_count > 0; });
}

}  // namespace

// Copying needs the video's reordering delay, and field rate needs to know of interlacing.
media::Demuxer::Probing ProbingFor(const JobDescription& job) {
  const bool thorough = std::ranges::any_of(job.requests, [](const plan::Request& request) {
    return request.deinterlace == plan::DeinterlaceMode::kField || request.CopiesVideo();
  });
  return thorough ? media::Demuxer::Probing::kThorough : media::Demuxer::Probing::kQuick;
}

absl::StatusOr<ProbedInput> OpenInput(media::ByteSource& bytes, const JobDescription& job) {
  if (job.requests.empty()) return Error(kInternal, "a job has no output");
  const plan::Request& request = job.requests.front();
  ProbedInput input;
  ASSIGN_OR_RETURN(input.demuxer,
                   media::Demuxer::Open(bytes, job.limits, ProbingFor(job), request.program));
  if ((request.start > Micros(0) || !request.pieces.empty() || NeedsEnds(job) ||
       SpreadsFrames(job)) &&
      !job.analysis.index) {
    RETURN_IF_ERROR(input.demuxer->DistrustRestartingClock());
  }
  ASSIGN_OR_RETURN(input.source, media::Probe(*input.demuxer, job.limits));
  ApplyAnalysis(job.analysis, input);
  return input;
}

absl::Status OpenFurtherInputs(const JobDescription& job, Measuring measuring,
                               media::ProgressTracker& tracker, ProbedInput& input) {
  const plan::Request& request = job.requests.front();
  RETURN_IF_ERROR(plan::CheckPieces(request));
  ASSIGN_OR_RETURN(input.further, FurtherInputs::Open(job.requests, job.further_inputs, job.limits,
                                                      ProbingFor(job), input.source));
  if (request.pieces.empty() && SpreadsFrames(job)) {
    const bool thorough = measuring == Measuring::kThorough && !job.analysis.index;
    RETURN_IF_ERROR(MeasureVideoEnd(request, /*from_tail=*/!thorough, tracker, input));
  }
  if (request.pieces.empty() && NeedsEnds(job)) {
    RETURN_IF_ERROR(MeasureEndsFromTail(tracker, input));
    if (!input.source.duration || (measuring == Measuring::kThorough && !job.analysis.index))
      return MeasureEndsByReading(job.requests, tracker, input);
  }
  return MeasurePieces(request.pieces,
                       std::ranges::any_of(job.requests, &plan::Request::CopiesVideo), tracker,
                       input);
}

void ApplyAnalysis(const plan::Analysis& analysis, ProbedInput& input) {
  if (analysis.index && input.source.video) {
    input.demuxer->UseIndex(*analysis.index, input.source.video->track);
    input.source.duration = analysis.index->duration;
  }
}

}  // namespace transcoded::pipeline

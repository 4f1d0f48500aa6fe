#include "codec/on_demand/source.h"

#include "base/status_macros.h"
#include "codec/media/probe.h"

namespace transcoded::on_demand {

absl::Status OpenInputs(media::ByteSource& bytes, const pipeline::JobDescription& job,
                        pipeline::ProbedInput& input) {
  const media::Demuxer::Probing probing = pipeline::ProbingFor(job);
  if (!input.demuxer) {
    ASSIGN_OR_RETURN(input.demuxer, media::Demuxer::Open(bytes, job.limits, probing,
                                                         job.requests.front().program));
    ASSIGN_OR_RETURN(input.source, media::Probe(*input.demuxer, job.limits));
  }
  ASSIGN_OR_RETURN(input.further, pipeline::FurtherInputs::Open(job.requests, job.further_inputs,
                                                                job.limits, probing, input.source));
  return absl::OkStatus();
}

Reading::Reading(const pipeline::ProbedInput& input, const plan::Plan& plan,
                 const plan::Limits& limits, media::ProgressTracker& tracker,
                 std::unique_ptr<media::OutputWriter> writer)
    : timeline_(pipeline::TimelineOf(input.source, plan)),
      output_(plan, std::move(writer)),
      context_{plan, limits, *input.demuxer, timeline_, output_, tracker, output_.report().notes,
               0,    &input} {
  timeline_.trusts_pauses = true;
  output_.ReportProgressTo(tracker, std::nullopt);
}

absl::StatusOr<pipeline::Report> Reading::Finish() {
  RETURN_IF_ERROR(output_.Finish());
  return output_.report();
}

}  // namespace transcoded::on_demand

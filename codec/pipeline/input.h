#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "codec/media/demuxer.h"
#include "codec/pipeline/further_inputs.h"
#include "codec/plan/analysis.h"
#include "codec/plan/plan.h"

namespace transcoded::pipeline {

// What every task of a job is told. With the same input, each makes the same plans from it.
struct JobDescription {
  // One for each output. They agree on what is read of the input.
  std::vector<plan::Request> requests;
  plan::Limits limits;
  plan::Analysis analysis;
  NamedBytes further_inputs;
};

struct ProbedInput {
  std::unique_ptr<media::Demuxer> demuxer;
  plan::SourceInfo source;
  FurtherInputs further;

  // Another demuxer, at its beginning. An empty name is the main input.
  absl::StatusOr<std::unique_ptr<media::Demuxer>> OpenAgain(const std::string& name = "") const {
    return name.empty() ? demuxer->OpenAgain() : further.OpenDemuxer(name);
  }
};

media::Demuxer::Probing ProbingFor(const JobDescription& job);

// Opens and probes a job's input, as its analysis describes it. Both must outlive the result.
absl::StatusOr<ProbedInput> OpenInput(media::ByteSource& bytes, const JobDescription& job);

// Whether a length that the input states is taken on trust. An inspection can do with that, and so
// can a split job, which starts again as one task if the length proves wrong.
enum class Measuring { kQuick, kThorough };

// Adds the job's further inputs, and measures what its pieces, fades and new sound need.
absl::Status OpenFurtherInputs(const JobDescription& job, Measuring measuring,
                               media::ProgressTracker& tracker, ProbedInput& input);

// Corrects an input that has not yet been read by what the analysis found.
void ApplyAnalysis(const plan::Analysis& analysis, ProbedInput& input);

}  // namespace transcoded::pipeline

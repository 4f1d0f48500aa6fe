#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "codec/media/demuxer.h"
#include "codec/plan/analysis.h"
#include "codec/plan/plan.h"

namespace transcoded::pipeline {

// What every task of a job is told. With the same input, each makes the same plans from it.
struct JobDescription {
  // One for each output. They agree on what is read of the input.
  std::vector<plan::Request> requests;
  plan::Limits limits;
  plan::Analysis analysis;
};

struct ProbedInput {
  std::unique_ptr<media::Demuxer> demuxer;
  plan::SourceInfo source;
};

media::Demuxer::Probing ProbingFor(const JobDescription& job);

// Opens and probes a job's input, as its analysis describes it. Both must outlive the result.
absl::StatusOr<ProbedInput> OpenInput(media::ByteSource& bytes, const JobDescription& job);

// Corrects an input that has not yet been read by what the analysis found.
void ApplyAnalysis(const plan::Analysis& analysis, ProbedInput& input);

}  // namespace transcoded::pipeline

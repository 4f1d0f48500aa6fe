#pragma once

// The steps of a job that come before its tasks. Each runs on the caller's thread, and any number
// may run at once.

#include <vector>

#include "codec/pipeline/input.h"

namespace transcoded::pipeline {

absl::StatusOr<plan::SourceInfo> ProbeInput(media::ByteSource& bytes, const plan::Limits& limits);

struct Inspection {
  plan::SourceInfo source;
  // What the job's tasks will follow; see PlanJob.
  std::vector<plan::Plan> plans;
  // The most video parts worth making of the splittable plans; zero when none are.
  int max_parts = 0;
  // The same, if the CUDA encoder makes them.
  int max_cuda_parts = 0;
  // Those are guesses, and the parts need the result of Analyse.
  bool needs_analysis = false;
  plan::Analysis analysis;
};

// Reads only the inputs' headers and indexes, and the ends of those that pieces are taken from.
absl::StatusOr<Inspection> Inspect(media::ByteSource& bytes, const JobDescription& job,
                                   media::ProgressTracker& tracker);

// Reads all of the input that the job uses, and plans with what that shows. Fails with kCannotSplit
// when the job must run whole. While a request's black bars are not known, it only finds those.
absl::StatusOr<Inspection> Analyse(media::ByteSource& bytes, const JobDescription& job,
                                   media::ProgressTracker& tracker);

}  // namespace transcoded::pipeline

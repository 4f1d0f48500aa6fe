#pragma once

// The steps of a job that come before its tasks. Each runs on the caller's thread, and any number
// may run at once.

#include <vector>

#include "codec/pipeline/input.h"

namespace transcoded {

absl::StatusOr<SourceInfo> ProbeInput(ByteSource& bytes, const Limits& limits);

struct Inspection {
  SourceInfo source;
  // What the job's tasks will follow; see PlanJob.
  std::vector<Plan> plans;
  // The most video parts worth making of the splittable plans; zero when none are.
  int max_parts = 0;
  // That is a guess, and the parts need the result of Analyse.
  bool needs_analysis = false;
  Analysis analysis;
};

// Reads only the input's header and its index.
absl::StatusOr<Inspection> Inspect(ByteSource& bytes, const JobDescription& job);

// Reads all of the input that the job uses, and plans with what that shows. Fails with kCannotSplit
// when the job must run whole.
absl::StatusOr<Inspection> Analyse(ByteSource& bytes, const JobDescription& job,
                                   ProgressTracker& tracker);

}  // namespace transcoded

#pragma once

#include <optional>
#include <vector>

#include "server/daemon/jobs/job.h"

namespace transcoded::jobs {

// How a job is cut into tasks.
struct JobSplit {
  schedule::PartLayout split;
  std::vector<int> split_outputs;    // Every video part makes some of each. Not empty.
  std::vector<int> unsplit_outputs;  // One more task makes these, beside the parts.
  int64_t duration_us = 0;           // The time that the parts divide.
};

// Unset when the job should run as one whole task. It has `min_parts` if the input allows, even
// where there is no room to run them at once.
absl::StatusOr<std::optional<JobSplit>> SplitJob(const Job& job, int min_parts = 1);

}  // namespace transcoded::jobs

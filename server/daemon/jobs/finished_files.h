#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "server/daemon/jobs/job.h"
#include "server/daemon/storage/workspace.h"

namespace transcoded::jobs {

// An output whose files are all made.
struct FinishedOutput {
  std::string entry;  // A folder in its workspace.
  v1::TranscodeResult result;
};

// Its files, in the order in which they should appear. Fails unless they are what the plan says.
absl::StatusOr<std::vector<std::string>> ListFinishedFiles(const storage::Workspace& workspace,
                                                           const FinishedOutput& output,
                                                           const wire::PlanSummary& plan);

// Moves the stills of `parts`, in order, to consecutive numbers from 1 in the new folder `into`.
// With `numbers_are_final` each must have its number already. Fails with CANNOT_SPLIT if any is
// missing.
absl::Status GatherStills(const storage::Workspace& workspace,
                          const std::vector<FinishedOutput>& parts, const std::string& pattern,
                          bool numbers_are_final, const std::string& into);

}  // namespace transcoded::jobs

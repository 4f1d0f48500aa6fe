#pragma once

#include <vector>

#include "server/daemon/jobs/file_task.h"
#include "server/daemon/jobs/finished_files.h"

namespace transcoded::jobs {

// Makes each output of a split job from the tasks in its journal, which must all have finished. The
// joins run at once. Fails with CANNOT_SPLIT when the parts do not fit together.
absl::StatusOr<std::vector<FinishedOutput>> JoinParts(const FileJobContext& context,
                                                      const JobSplit& plan);

}  // namespace transcoded::jobs

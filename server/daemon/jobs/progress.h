#pragma once

#include <cstdint>
#include <optional>

#include "server/daemon/jobs/job.h"

namespace transcoded::jobs {

// Tells a job's client how far the job is. Not thread-safe.
class ProgressReporter {
 public:
  // The job must outlive it, and have its plans before the first report.
  explicit ProgressReporter(const Job& job) : job_(job) {}

  void Report(bool running, int64_t frames, Seconds position, int64_t dropped_frames = 0);

 private:
  const Job& job_;
  std::optional<Seconds> running_since_;
};

}  // namespace transcoded::jobs

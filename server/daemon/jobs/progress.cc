#include "server/daemon/jobs/progress.h"

#include "server/daemon/jobs/results.h"

namespace transcoded::jobs {

void ProgressReporter::Report(bool running, int64_t frames, Seconds position,
                              int64_t dropped_frames) {
  // A job that is placed this quickly never shows as queued.
  constexpr Seconds kQueuedAfter = 0.1;
  const Seconds now = SteadyNow();
  v1::Progress progress;
  progress.set_phase(running ? v1::Progress::PHASE_RUNNING : v1::Progress::PHASE_QUEUED);
  progress.set_frames(frames);
  progress.set_dropped_frames(dropped_frames);
  if (!running) {
    running_since_.reset();
    if (job_.Elapsed() < kQueuedAfter) return;
  } else if (!running_since_) {
    running_since_ = now;
  }
  SetDuration(progress.mutable_position(), position);
  SetDuration(progress.mutable_elapsed(), now - running_since_.value_or(now));
  if (job_.plan(0).duration_us() > 0) {
    SetDuration(progress.mutable_duration(), job_.plan(0).duration_us() / 1e6);
  }
  job_.call().OfferProgress(progress);
}

}  // namespace transcoded::jobs

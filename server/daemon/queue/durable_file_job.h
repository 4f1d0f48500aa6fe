#pragma once

#include "server/daemon/jobs/call.h"
#include "server/daemon/jobs/services.h"
#include "server/daemon/queue/job_folder.h"
#include "transcode/store/checkpoint.pb.h"

namespace transcoded {

// Keeps a job's checkpoint for its next attempt. Both calls fail once the lease is lost.
class CheckpointKeeper {
 public:
  virtual ~CheckpointKeeper() = default;

  // Tries once. If the database is away, a later checkpoint will hold this one's work too.
  virtual absl::Status Offer(const transcode::store::Checkpoint& checkpoint) = 0;

  // Succeeds only when it is stored, and so proves that the lease was held.
  virtual absl::Status Commit(const transcode::store::Checkpoint& checkpoint) = 0;
};

// Runs a job from its checkpoint, and publishes its output.
//
// No check of the lease could stop a node that is paused just after it. So the output is staged
// and synced, and the database records it under the lease as the job's one publication. From then
// on every attempt, however stale, only moves those same files into place.
absl::StatusOr<v1::TranscodeResult> RunDurableJob(const Services& services, Call& call,
                                                  const v1::TranscodeStart& start,
                                                  JobFolder& folder,
                                                  transcode::store::Checkpoint checkpoint,
                                                  CheckpointKeeper& keeper);

}  // namespace transcoded

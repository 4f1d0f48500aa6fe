#pragma once

#include "absl/status/status.h"
#include "codec/chain/placement.h"
#include "codec/media/progress_tracker.h"
#include "codec/plan/request.h"

namespace transcoded {

// Decodes and encodes for the channel at the other end of `socket`, until that closes it.
// `request` must be the channel's own.
absl::Status RunLiveVideoTask(int socket, const Request& request, const Limits& limits,
                              const StagePlacement& placement, ProgressTracker& tracker);

}  // namespace transcoded

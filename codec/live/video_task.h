#pragma once

#include <vector>

#include "absl/status/status.h"
#include "codec/chain/placement.h"
#include "codec/graphics/image.h"
#include "codec/media/progress_tracker.h"
#include "codec/plan/request.h"

namespace transcoded::live {

// Decodes and encodes for the channel at the other end of `socket`, until that closes it.
// `requests` must be the channel's own, and `images` must have their overlays.
absl::Status RunLiveVideoTask(int socket, const std::vector<plan::Request>& requests,
                              const graphics::Images& images, const plan::Limits& limits,
                              const chain::StagePlacement& placement,
                              media::ProgressTracker& tracker);

}  // namespace transcoded::live

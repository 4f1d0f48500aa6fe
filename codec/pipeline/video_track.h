#pragma once

#include "codec/chain/placement.h"
#include "codec/pipeline/part_range.h"
#include "codec/pipeline/track.h"

namespace transcoded::pipeline {

// Adds to `tracks` one reader that decodes the video for all the outputs that encode it, if any do.
// With a range, it makes only that part. `placement` must outlive it.
absl::Status OpenDecodedVideo(std::span<const OutputContext> outputs,
                              const chain::StagePlacement& placement, const PartRange* range,
                              Tracks& tracks);

}  // namespace transcoded::pipeline

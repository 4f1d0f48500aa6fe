#pragma once

#include "codec/pipeline/pass.h"

namespace transcoded::pipeline {

// The task's loop for outputs that are joined from pieces, in place of RunTracks. It reads each
// piece as a short job of its own would, and feeds one set of encoders, so no seam restarts them.
absl::Status RunEdit(std::span<const OutputContext> outputs, media::Demuxer& demuxer,
                     const chain::StagePlacement& placement, const PassScope& scope);

}  // namespace transcoded::pipeline

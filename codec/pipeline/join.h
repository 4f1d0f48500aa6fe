#pragma once

#include "codec/pipeline/track.h"
#include "codec/pipeline/transcode.h"

namespace transcoded::pipeline {

// Opens the task's output, and writes the parts' packets to it in time order.
absl::Status JoinParts(const OutputContext& context, const JoinOfParts& parts);

}  // namespace transcoded::pipeline

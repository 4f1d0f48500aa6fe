#pragma once

#include "codec/pipeline/track.h"
#include "codec/pipeline/transcode.h"

namespace transcoded::pipeline {

struct JoinLayout {
  // By the variants of the parts: whether it is joined.
  std::vector<bool> kept;
  // By those that are: whether its parameter sets change within a part.
  std::vector<bool> headers_vary;
};

// Takes out of the plan the rungs that the parts have shown to be needless.
absl::StatusOr<JoinLayout> LayOutJoin(const JoinOfParts& parts, plan::Plan& plan);

// Opens the task's output, and writes the parts' packets to it in time order.
absl::Status JoinParts(const OutputContext& context, const JoinOfParts& parts,
                       const JoinLayout& layout);

}  // namespace transcoded::pipeline

#pragma once

// Turns the thumbnails of a plan for shots into the shots themselves.

#include <memory>
#include <vector>

#include "codec/pipeline/pass.h"

namespace transcoded::pipeline {

struct Shot {
  TimeRange time;
  // Counted from the first frame that was looked at.
  int64_t first_frame = 0;
};

// The shots within `range` of the output that `request` describes, on that output's clock. They
// are in order, and the first begins where the range does. An end of Micros::max() is the output's.
// It decodes the range once, where the pass is placed, and ignores any change of frame rate.
absl::StatusOr<std::vector<Shot>> FindShots(const ExtraPass& pass, const plan::Request& request,
                                            TimeRange range);

// Writes them as JSON.
std::unique_ptr<media::OutputWriter> MakeShotWriter(const plan::Plan& plan,
                                                    media::Destination& destination);

}  // namespace transcoded::pipeline

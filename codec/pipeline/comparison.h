#pragma once

#include <memory>

#include "codec/chain/filter.h"
#include "codec/chain/stage_factory.h"
#include "codec/pipeline/part_range.h"
#include "codec/pipeline/track.h"

namespace transcoded::pipeline {

// The last stage of an output of scores. It pairs each frame with one of the reference's, and
// writes a packet of their score::Features. With a range, it does only that part. What it is given
// must outlive it.
std::unique_ptr<chain::Filter> MakeComparison(const OutputContext& context,
                                              chain::StageFactory& stages, const PartRange* range);

}  // namespace transcoded::pipeline

#pragma once

#include "codec/chain/stage_factory.h"
#include "codec/pipeline/pair_timing.h"
#include "codec/pipeline/track.h"

namespace transcoded::pipeline {

// Lays thumbnails of a scored video's frames from `first` on against those of its reference, at
// each whole number of frames from `shift`. Returns the shift that fits clearly best, or `shift`
// itself. Fails with kNotComparable if they are far apart, and no shift mends that. It decodes some
// seconds of both inputs, which must be seekable.
absl::StatusOr<Micros> FindShiftByPictures(const OutputContext& context,
                                           chain::StageFactory& stages, const PairTiming& timing,
                                           Micros first, Micros shift);

}  // namespace transcoded::pipeline

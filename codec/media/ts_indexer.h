#pragma once

#include <optional>

#include "codec/media/byte_io.h"
#include "codec/media/demuxer.h"
#include "codec/plan/analysis.h"

namespace transcoded::media {

// Reads a transport stream once, looking only at the first bytes of each frame, for its keyframes
// and for the wraps and leaps of its clock. With `enough`, it stops after that playing time.
// `demuxer` is open on `bytes`, and `source` is its probe, which must have video.
//
// Fails with kCannotSplit if a task could not begin in the middle: the programme's table changes,
// or the tracks' clocks do not leap together.
absl::StatusOr<plan::TsIndex> IndexTransportStream(ByteSource& bytes, const Demuxer& demuxer,
                                                   const plan::SourceInfo& source,
                                                   std::optional<Micros> enough,
                                                   ProgressTracker& tracker);

}  // namespace transcoded::media

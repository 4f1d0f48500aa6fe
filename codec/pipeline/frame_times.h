#pragma once

// When a video's frames are shown, counted from its input's start. Each function reads the demuxer,
// which must be at its beginning.

#include <optional>
#include <vector>

#include "codec/media/demuxer.h"
#include "codec/media/progress_tracker.h"
#include "codec/plan/source_info.h"

namespace transcoded::pipeline {

// For a video that has timestamps. Unset if the frame does not say.
absl::StatusOr<std::optional<Micros>> FirstFrameTime(media::Demuxer& demuxer,
                                                     const plan::SourceInfo& source,
                                                     const plan::Limits& limits,
                                                     media::ProgressTracker& tracker);

// In order, as the packets have them; a bare stream's are even, from zero. Empty if only some have
// a time, or if there are millions.
absl::StatusOr<std::vector<Micros>> FrameTimes(media::Demuxer& demuxer,
                                               const plan::SourceInfo& source,
                                               media::ProgressTracker& tracker);

}  // namespace transcoded::pipeline

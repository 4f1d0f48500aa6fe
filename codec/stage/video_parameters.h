#pragma once

#include "codec/media/ffmpeg.h"
#include "codec/plan/plan.h"

namespace transcoded {

// What a muxer needs to know of video that was encoded with these settings.
ParametersPtr DescribeVideo(const EncoderSettings& settings, int reorder_delay, Bytes headers);

}  // namespace transcoded

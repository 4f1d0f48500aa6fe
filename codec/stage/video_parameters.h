#pragma once

#include "codec/media/ffmpeg.h"
#include "codec/plan/plan.h"

namespace transcoded::stage {

// What a muxer needs to know of video that was encoded with these settings.
media::ParametersPtr DescribeVideo(const plan::EncoderSettings& settings, int reorder_delay,
                                   media::Bytes headers);

}  // namespace transcoded::stage

#pragma once

#include "codec/media/ffmpeg.h"
#include "codec/plan/color.h"

namespace transcoded {

// Static HDR metadata from a picture or, failing that, from its container.
HdrMetadata ReadHdrMetadata(const AVFrame& frame, const AVStream& stream);

void AddHdrMetadata(const HdrMetadata& metadata, AVStream& stream);

}  // namespace transcoded

#pragma once

#include "codec/media/ffmpeg.h"
#include "codec/plan/color.h"

namespace transcoded::media {

// Static HDR metadata from a picture or, failing that, from its container.
plan::HdrMetadata ReadHdrMetadata(const AVFrame& frame, const AVStream& stream);

void AddHdrMetadata(const plan::HdrMetadata& metadata, AVStream& stream);

}  // namespace transcoded::media

#pragma once

#include <optional>

#include "codec/media/ffmpeg.h"

namespace transcoded {

// What a frame of ADTS AAC, AC-3 or E-AC-3 says about itself. A broadcast can change it at any
// frame, but MP4 and Matroska state it once.
struct AudioHeader {
  // Zero when the frame gives its layout in some other way.
  int channels = 0;
  int sample_rate = 0;
  bool operator==(const AudioHeader&) const = default;
};

// Empty for a damaged header, and for any other codec.
std::optional<AudioHeader> ReadAudioHeader(AVCodecID codec, Bytes frame);

}  // namespace transcoded

#pragma once

#include <optional>

#include "codec/media/ffmpeg.h"

namespace transcoded::media {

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

// FFmpeg 9 calls AAC's 7.1 channel configuration 12, for which ADTS has no room. This makes it 7,
// which has the same elements and is played as the same.
inline void UseOlderNameOf7Point1(std::span<uint8_t> aac_config) {
  constexpr int kShift = 3;
  if (aac_config.size() >= 2 && (aac_config[1] >> kShift & 0xF) == 12) {
    aac_config[1] ^= (12 ^ 7) << kShift;
  }
}

}  // namespace transcoded::media

#pragma once

#include <span>

#include "tests/sim_driver/nvenc/config.h"

// Everything that differs between versions of the Video Codec SDK.

namespace transcoded::sim {

struct EncoderCodec {
  Codec codec;
  GUID guid;
  Size min_size;
  int max_side;
  int max_b_frames;
};

// The codecs that this SDK can name.
std::span<const EncoderCodec> EncoderCodecs();

bool IsKnownTuning(NV_ENC_TUNING_INFO tuning);
bool IsUltraHighQuality(NV_ENC_TUNING_INFO tuning);

// Gives `out` the codec's own defaults. Its gopLength is already set.
void SetCodecDefaults(Codec codec, NV_ENC_CONFIG& out);
// Reads the codec's own settings. `config.codec` is already set.
void ReadCodecConfig(const NV_ENC_CONFIG& in, EncoderConfig& config);

std::vector<Metadata> ReadMetadata(const EncoderConfig& config, const NV_ENC_PIC_PARAMS& picture);

}  // namespace transcoded::sim

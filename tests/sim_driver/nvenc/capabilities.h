#pragma once

#include <cstring>
#include <span>
#include <vector>

#include "tests/sim_driver/nvenc/sdk.h"

// What a card's encoder says about itself.

namespace transcoded::sim {

inline bool Same(const GUID& a, const GUID& b) { return std::memcmp(&a, &b, sizeof a) == 0; }

std::vector<GUID> CodecGuids(const Card& card);
// Null, with a violation logged, for a codec that is not in that list.
const EncoderCodec* FindEncoderCodec(int gpu, const GUID& guid);

std::span<const GUID> PresetGuids();
// 1 to 7, or 0 with a violation logged.
int PresetNumber(int gpu, const GUID& preset, NV_ENC_TUNING_INFO tuning);
NV_ENC_CONFIG PresetConfig(Codec codec, int preset, NV_ENC_TUNING_INFO tuning);

std::vector<GUID> ProfileGuids(Codec codec);
std::vector<NV_ENC_BUFFER_FORMAT> InputFormats(Codec codec);
int Capability(const Card& card, const EncoderCodec& codec, NV_ENC_CAPS capability);

// One engine's time for one picture, at the card's own speed.
double EncodeSeconds(const Card& card, const EncoderConfig& config);

}  // namespace transcoded::sim

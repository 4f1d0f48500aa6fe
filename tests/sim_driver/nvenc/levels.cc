#include "tests/sim_driver/nvenc/levels.h"

#include <algorithm>

#include "tests/sim_driver/machine/event_log.h"

namespace transcoded::sim {
namespace {

// What recent drivers declare for AV1 when left to choose. The standard does not define it.
constexpr int kAv1AutomaticLevel = 73;
constexpr int64_t kGreatestAv1Bitrate = 624'000'000;

// Rates and buffers are in thousands of bits, and pictures in macroblocks for H.264.
struct Level {
  int tenths;
  double picture;
  double per_second;
  double rate;
  double high_tier_rate = 0;
  double buffer = 0;  // Zero for one second at the rate.
  double stored_macroblocks = 0;
};

const std::vector<Level>& LevelsOf(Codec codec) {
  static const std::vector<Level> kLevels[] = {{{10, 99, 1485, 64, 0, 175, 396},
                                                {11, 396, 3000, 192, 0, 500, 900},
                                                {12, 396, 6000, 384, 0, 1000, 2376},
                                                {13, 396, 11880, 768, 0, 2000, 2376},
                                                {20, 396, 11880, 2e3, 0, 0, 2376},
                                                {21, 792, 19800, 4e3, 0, 0, 4752},
                                                {22, 1620, 20250, 4e3, 0, 0, 8100},
                                                {30, 1620, 40500, 10e3, 0, 0, 8100},
                                                {31, 3600, 108e3, 14e3, 0, 0, 18000},
                                                {32, 5120, 216e3, 20e3, 0, 0, 20480},
                                                {40, 8192, 245760, 20e3, 0, 25e3, 32768},
                                                {41, 8192, 245760, 50e3, 0, 62.5e3, 32768},
                                                {42, 8704, 522240, 50e3, 0, 62.5e3, 34816},
                                                {50, 22080, 589824, 135e3, 0, 0, 110400},
                                                {51, 36864, 983040, 240e3, 0, 0, 184320},
                                                {52, 36864, 2073600, 240e3, 0, 0, 184320},
                                                {60, 139264, 4177920, 240e3, 0, 0, 696320},
                                                {61, 139264, 8355840, 480e3, 0, 0, 696320},
                                                {62, 139264, 16711680, 800e3, 0, 0, 696320}},
                                               {{10, 36864, 552960, 128, 0, 350},
                                                {20, 122880, 3686400, 1500},
                                                {21, 245760, 7372800, 3e3},
                                                {30, 552960, 16588800, 6e3},
                                                {31, 983040, 33177600, 10e3},
                                                {40, 2228224, 66846720, 12e3, 30e3},
                                                {41, 2228224, 133693440, 20e3, 50e3},
                                                {50, 8912896, 267386880, 25e3, 100e3},
                                                {51, 8912896, 534773760, 40e3, 160e3},
                                                {52, 8912896, 1069547520, 60e3, 240e3},
                                                {60, 35651584, 1069547520, 60e3, 240e3},
                                                {61, 35651584, 2139095040, 120e3, 480e3},
                                                {62, 35651584, 4278190080, 240e3, 800e3}},
                                               {{20, 147456, 4423680, 1500},
                                                {21, 278784, 8363520, 3e3},
                                                {30, 665856, 19975680, 6e3},
                                                {31, 1065024, 31950720, 10e3},
                                                {40, 2359296, 70778880, 12e3, 30e3},
                                                {41, 2359296, 141557760, 20e3, 50e3},
                                                {50, 8912896, 267386880, 30e3, 100e3},
                                                {51, 8912896, 534773760, 40e3, 160e3},
                                                {52, 8912896, 1069547520, 60e3, 240e3},
                                                {53, 8912896, 1069547520, 60e3, 240e3},
                                                {60, 35651584, 1069547520, 60e3, 240e3},
                                                {61, 35651584, 2139095040, 100e3, 480e3},
                                                {62, 35651584, 4278190080, 160e3, 800e3},
                                                {63, 35651584, 4278190080, 160e3, 800e3}}};
  return kLevels[static_cast<int>(codec)];
}

// Bits for each of the table's thousands. The driver stops short of the standard's limits.
double Allowance(const EncoderConfig& config) {
  if (config.codec == Codec::kAv1) return 1000.0 * 2 / 3;
  const bool high = config.profile == Profile::kHigh || config.profile == Profile::kAutomatic;
  return config.codec == Codec::kH264 && high ? 1200 : 960;
}

double MaxBitrate(const EncoderConfig& config, const Level& level) {
  return Allowance(config) * (config.high_tier ? level.high_tier_rate : level.rate);
}

// Null when all fits.
const char* WhatExceeds(const EncoderConfig& config, const Level& level) {
  const int unit = config.codec == Codec::kH264 ? 16 : 1;
  const int picture =
      ((config.size.width + unit - 1) / unit) * ((config.size.height + unit - 1) / unit);
  if (picture > level.picture ||
      1.0 * picture * config.rate_numerator / config.rate_denominator > level.per_second) {
    return "the size or frame rate";
  }
  if (config.high_tier && level.high_tier_rate == 0) return "the tier";
  const double rate = MaxBitrate(config, level);
  if (std::max(config.bitrate, config.max_bitrate) > rate + 1) return "the bitrate";
  if (config.buffer_bits > std::max(rate, Allowance(config) * level.buffer) + 1)
    return "the buffer";
  const double hevc_store = picture * 4 > level.picture * 3 ? 6
                            : picture * 2 > level.picture   ? 8
                            : picture * 4 > level.picture   ? 12
                                                            : 16;
  const double references = config.codec == Codec::kH264   ? level.stored_macroblocks / picture
                            : config.codec == Codec::kHevc ? hevc_store
                                                           : 8;
  return config.references > references ? "the references" : nullptr;
}

Bytes DeclareAv1Level(int tenths, bool high_tier, const Bytes& obu) {
  BitEditor bits(obu);
  bits.Copy(16);  // The OBU's header and size.
  bits.Copy(24);  // libaom writes one operating point and no timing, so its level comes next.
  constexpr uint32_t kLastWithoutTier = 7;
  if (bits.Read(5) > kLastWithoutTier) bits.Read(1);
  const uint32_t index = (tenths / 10 - 2) * 4 + tenths % 10;
  bits.Write(index, 5);
  if (index > kLastWithoutTier) bits.Write(high_tier, 1);
  Bytes changed = bits.Finish();
  changed[1] = changed.size() - 2;
  return changed;
}

}  // namespace

NVENCSTATUS ApplyLevel(int gpu, EncoderConfig& config) {
  const auto refuse = [gpu](const std::string& detail) {
    return Refuse(NV_ENC_ERR_INVALID_PARAM, gpu, "level", detail);
  };
  if (config.codec == Codec::kAv1 && config.max_bitrate > kGreatestAv1Bitrate) {
    return refuse("AV1's maxBitRate is over 624 Mbit/s");
  }
  const std::vector<Level>& levels = LevelsOf(config.codec);
  const bool named = config.level != 0;
  const auto level = std::ranges::find_if(levels, [&](const Level& candidate) {
    return named ? candidate.tenths == config.level : WhatExceeds(config, candidate) == nullptr;
  });
  if (level == levels.end()) return refuse(named ? "there is no such level" : "no level suffices");
  if (const char* excess = WhatExceeds(config, *level)) {
    return refuse(std::string("the level does not allow ") + excess);
  }
  if (!named) config.level = config.codec == Codec::kAv1 ? kAv1AutomaticLevel : level->tenths;
  if (config.rate_control == NV_ENC_PARAMS_RC_VBR && config.quality > 0 &&
      config.max_bitrate == 0) {
    config.max_bitrate = static_cast<int64_t>(MaxBitrate(config, *level));
  }
  return NV_ENC_SUCCESS;
}

Bytes DeclareLevel(const EncoderConfig& config, const Bytes& unit) {
  if (config.codec == Codec::kAv1) {
    return DeclareAv1Level(config.misdeclares ? kAv1AutomaticLevel : config.level, config.high_tier,
                           unit);
  }
  const int tenths = config.misdeclares ? 62 : config.level;
  const int type = NalType(config.codec, unit);
  Bytes changed = unit;
  if (config.codec == Codec::kH264 && type == 7) changed[3] = tenths;
  if (config.codec == Codec::kHevc && (type == 32 || type == 33)) {
    const size_t profile = type == 32 ? 6 : 3;
    changed[profile] = (changed[profile] & ~0x20) | (config.high_tier ? 0x20 : 0);
    changed[profile + 11] = tenths * 3;
  }
  return changed;
}

}  // namespace transcoded::sim

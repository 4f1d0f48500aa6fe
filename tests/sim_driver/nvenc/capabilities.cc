#include "tests/sim_driver/nvenc/capabilities.h"

#include "tests/sim_driver/machine/event_log.h"

namespace transcoded::sim {
namespace {

bool Has(const Card& card, const EncoderCodec& codec) {
  return codec.codec != Codec::kAv1 || card.encodes_av1;
}

}  // namespace

std::vector<GUID> CodecGuids(const Card& card) {
  std::vector<GUID> guids;
  for (const EncoderCodec& codec : EncoderCodecs()) {
    if (Has(card, codec)) guids.push_back(codec.guid);
  }
  return guids;
}

const EncoderCodec* FindEncoderCodec(int gpu, const GUID& guid) {
  for (const EncoderCodec& codec : EncoderCodecs()) {
    if (Same(codec.guid, guid) && Has(GetGpu(gpu).card, codec)) return &codec;
  }
  return Refuse(nullptr, gpu, "unsupported", "the codec is not in nvEncGetEncodeGUIDs");
}

std::span<const GUID> PresetGuids() {
  static const GUID kPresets[] = {
      NV_ENC_PRESET_P1_GUID, NV_ENC_PRESET_P2_GUID, NV_ENC_PRESET_P3_GUID, NV_ENC_PRESET_P4_GUID,
      NV_ENC_PRESET_P5_GUID, NV_ENC_PRESET_P6_GUID, NV_ENC_PRESET_P7_GUID};
  return kPresets;
}

int PresetNumber(int gpu, const GUID& preset, NV_ENC_TUNING_INFO tuning) {
  // From before SDK 10, and without a tuning. GStreamer 1.22 has only presets of that kind.
  constexpr GUID kOldDefault = {
      0xb2dfb705, 0x4ebd, 0x4c49, {0x9b, 0x5f, 0x24, 0xa7, 0x77, 0xd3, 0xe5, 0x87}};
  if (Same(preset, kOldDefault) && tuning == NV_ENC_TUNING_INFO_UNDEFINED) return 4;
  for (int i = 0; i < std::ssize(PresetGuids()); ++i) {
    if (Same(PresetGuids()[i], preset) && IsKnownTuning(tuning)) return i + 1;
  }
  return Refuse(0, gpu, "invalid_argument", "a preset from P1 to P7 and a tuning are required");
}

NV_ENC_CONFIG PresetConfig(Codec codec, int preset, NV_ENC_TUNING_INFO tuning) {
  const bool quality = tuning == NV_ENC_TUNING_INFO_HIGH_QUALITY || IsUltraHighQuality(tuning);
  NV_ENC_CONFIG config = {};
  config.version = NV_ENC_CONFIG_VER;
  config.profileGUID = NV_ENC_CODEC_PROFILE_AUTOSELECT_GUID;
  config.gopLength = quality ? 250 : NVENC_INFINITE_GOPLENGTH;
  config.frameIntervalP = quality && preset >= 3 ? 4 : 1;
  config.frameFieldMode = NV_ENC_PARAMS_FRAME_FIELD_MODE_FRAME;
  config.rcParams.version = NV_ENC_RC_PARAMS_VER;
  config.rcParams.rateControlMode = quality ? NV_ENC_PARAMS_RC_VBR : NV_ENC_PARAMS_RC_CBR;
  config.rcParams.constQP = {28, 31, 25};
  if (IsUltraHighQuality(tuning)) {
    config.rcParams.enableLookahead = 1;
    config.rcParams.lookaheadDepth = 16;
  }
  SetCodecDefaults(codec, config);
  return config;
}

std::vector<GUID> ProfileGuids(Codec codec) {
  if (codec == Codec::kAv1) return {NV_ENC_CODEC_PROFILE_AUTOSELECT_GUID};
  if (codec == Codec::kHevc)
    return {NV_ENC_HEVC_PROFILE_MAIN_GUID, NV_ENC_HEVC_PROFILE_MAIN10_GUID};
  return {NV_ENC_H264_PROFILE_BASELINE_GUID, NV_ENC_H264_PROFILE_MAIN_GUID,
          NV_ENC_H264_PROFILE_HIGH_GUID};
}

std::vector<NV_ENC_BUFFER_FORMAT> InputFormats(Codec codec) {
  std::vector<NV_ENC_BUFFER_FORMAT> formats = {NV_ENC_BUFFER_FORMAT_NV12, NV_ENC_BUFFER_FORMAT_YV12,
                                               NV_ENC_BUFFER_FORMAT_IYUV};
  if (codec != Codec::kH264) formats.push_back(NV_ENC_BUFFER_FORMAT_YUV420_10BIT);
  return formats;
}

int Capability(const Card& card, const EncoderCodec& codec, NV_ENC_CAPS capability) {
  switch (capability) {
    case NV_ENC_CAPS_NUM_MAX_BFRAMES:
      return codec.max_b_frames;
    case NV_ENC_CAPS_WIDTH_MIN:
      return codec.min_size.width;
    case NV_ENC_CAPS_HEIGHT_MIN:
      return codec.min_size.height;
    case NV_ENC_CAPS_WIDTH_MAX:
    case NV_ENC_CAPS_HEIGHT_MAX:
      return codec.max_side;
    case NV_ENC_CAPS_MB_NUM_MAX:
      return (codec.max_side / 16) * (codec.max_side / 16);
    case NV_ENC_CAPS_NUM_ENCODER_ENGINES:
      return card.encoders;
    case NV_ENC_CAPS_DYNAMIC_QUERY_ENCODER_CAPACITY:
      return 100;
    case NV_ENC_CAPS_SUPPORT_10BIT_ENCODE:
      return codec.codec != Codec::kH264;
    case NV_ENC_CAPS_SUPPORT_CABAC:
      return codec.codec != Codec::kAv1;
    case NV_ENC_CAPS_SUPPORTED_RATECONTROL_MODES:
      return NV_ENC_PARAMS_RC_VBR | NV_ENC_PARAMS_RC_CBR;
    case NV_ENC_CAPS_SUPPORT_BFRAME_REF_MODE:
      return NV_ENC_BFRAME_REF_MODE_EACH | NV_ENC_BFRAME_REF_MODE_MIDDLE;
    case NV_ENC_CAPS_SUPPORT_LOOKAHEAD:
    case NV_ENC_CAPS_SUPPORT_TEMPORAL_AQ:
    case NV_ENC_CAPS_SUPPORT_DYN_RES_CHANGE:
    case NV_ENC_CAPS_SUPPORT_DYN_BITRATE_CHANGE:
    case NV_ENC_CAPS_SUPPORT_CUSTOM_VBV_BUF_SIZE:
    case NV_ENC_CAPS_SUPPORT_MULTIPLE_REF_FRAMES:
      return 1;
    default:
      return 0;
  }
}

double EncodeSeconds(const Card& card, const EncoderConfig& config) {
  // By codec. P1, P3, P5 and P7 are NVIDIA's figures for Ada; the others lie between them.
  constexpr double kFramesPerSecond[][7] = {{885, 766, 647, 465, 283, 247, 211},
                                            {1037, 871, 706, 558, 411, 296, 181},
                                            {741, 645, 549, 494, 440, 381, 323}};
  const double rate = card.p1_encode_fps *
                      kFramesPerSecond[static_cast<int>(config.codec)][config.preset - 1] / 885;
  return config.size.width * config.size.height / (1920.0 * 1080) / rate;
}

}  // namespace transcoded::sim

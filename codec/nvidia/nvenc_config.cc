#include "codec/nvidia/nvenc_config.h"

#include <algorithm>

#include "codec/nvidia/sdk_versions.h"

namespace transcoded {
namespace {

struct Effort {
  const GUID* preset;
  int b_frames;
  int lookahead;
};

Effort EffortOf(Preset preset) {
  const Effort efforts[] = {{&NV_ENC_PRESET_P1_GUID, 0, 0},
                            {&NV_ENC_PRESET_P3_GUID, 2, 0},
                            {&NV_ENC_PRESET_P5_GUID, 3, 8},
                            {&NV_ENC_PRESET_P6_GUID, 3, 16},
                            {&NV_ENC_PRESET_P7_GUID, 3, 24}};
  return efforts[static_cast<size_t>(preset)];
}

void SetRate(const RateControl& rate, NV_ENC_RC_PARAMS& rc) {
  const bool constant = rate.mode == RateControl::Mode::kConstant;
  rc.rateControlMode = constant ? NV_ENC_PARAMS_RC_CBR : NV_ENC_PARAMS_RC_VBR;
  // Constant quality is VBR with a target quality and no average.
  rc.targetQuality = static_cast<uint8_t>(rate.nvenc_quality);
  rc.targetQualityLSB = 0;
  rc.averageBitRate = static_cast<uint32_t>(rate.bitrate);
  rc.maxBitRate = static_cast<uint32_t>(rate.max_bitrate);
  // With a target quality, only the maximum bitrate may be given.
  rc.vbvBufferSize =
      rate.mode == RateControl::Mode::kQuality ? 0 : static_cast<uint32_t>(rate.buffer_bits);
  rc.vbvInitialDelay = 0;
}

void SetStructure(const EncoderSettings& settings, const CodecSupport& support,
                  NV_ENC_CONFIG& config) {
  const Effort effort = EffortOf(settings.preset);
  const bool reorders = !settings.low_latency && settings.profile != Profile::kBaseline;
  const int b_frames =
      reorders ? std::min({effort.b_frames, support.max_b_frames, settings.gop_frames - 1}) : 0;
  // Planned keyframes are forced by time. A limit just beyond them stays out of their way, and
  // unlike an infinite GOP it allows B-frames.
  const int gop_length = settings.fixed_gop ? 2 * settings.gop_frames + 1 : settings.gop_frames;
  config.gopLength = gop_length;
  // The driver refuses an interval as long as the GOP. Zero means intra pictures only.
  config.frameIntervalP = std::min(b_frames + 1, gop_length - 1);

  NV_ENC_RC_PARAMS& rc = config.rcParams;
  const int lookahead = support.lookahead && !settings.low_latency ? effort.lookahead : 0;
  rc.enableLookahead = lookahead > 0 ? 1 : 0;
  rc.lookaheadDepth = static_cast<uint16_t>(lookahead);
  rc.disableIadapt = lookahead > 0 && settings.fixed_gop ? 1 : 0;
  rc.zeroReorderDelay = settings.low_latency ? 1 : 0;
}

void SetColor(const Color& color, NV_ENC_CONFIG_H264_VUI_PARAMETERS& vui) {
  constexpr int kUnspecifiedVideoFormat = 5;
  vui.videoSignalTypePresentFlag = 1;
  vui.videoFormat = static_cast<decltype(vui.videoFormat)>(kUnspecifiedVideoFormat);
  vui.videoFullRangeFlag = 0;
  vui.colourDescriptionPresentFlag = 1;
  vui.colourPrimaries = static_cast<decltype(vui.colourPrimaries)>(color.primaries);
  vui.transferCharacteristics = static_cast<decltype(vui.transferCharacteristics)>(color.transfer);
  vui.colourMatrix = static_cast<decltype(vui.colourMatrix)>(color.matrix);
}

// The fields that H.264 and HEVC share by name.
template <class CodecConfig>
void SetCommon(const EncoderSettings& settings, uint32_t gop_length,
               NV_ENC_BFRAME_REF_MODE b_references, CodecConfig& codec) {
  codec.idrPeriod = gop_length;
  codec.chromaFormatIDC = 1;
  codec.useBFramesAsRef = b_references;
  codec.disableSPSPPS = settings.global_header ? 1 : 0;
  codec.repeatSPSPPS = settings.global_header ? 0 : 1;
  codec.enableFillerDataInsertion = settings.rate.mode == RateControl::Mode::kConstant ? 1 : 0;
}

void ConfigureH264(const EncoderSettings& settings, NV_ENC_BFRAME_REF_MODE b_references,
                   NV_ENC_CONFIG& config) {
  NV_ENC_CONFIG_H264& h264 = config.encodeCodecConfig.h264Config;
  SetCommon(settings, config.gopLength, b_references, h264);
  SetColor(settings.color, h264.h264VUIParameters);
  // Tells decoders how little reordering to allow for, so that they do not assume the worst.
  h264.h264VUIParameters.bitstreamRestrictionFlag = 1;
  SetBitDepth(settings.bit_depth, h264);
  h264.level = settings.level;
  config.profileGUID = NV_ENC_H264_PROFILE_HIGH_GUID;
  if (settings.profile == Profile::kHigh) return;
  config.profileGUID = NV_ENC_H264_PROFILE_MAIN_GUID;
  h264.adaptiveTransformMode = NV_ENC_H264_ADAPTIVE_TRANSFORM_DISABLE;
  if (settings.profile == Profile::kMain) return;
  config.profileGUID = NV_ENC_H264_PROFILE_BASELINE_GUID;
  h264.entropyCodingMode = NV_ENC_H264_ENTROPY_CODING_MODE_CAVLC;
}

void ConfigureHevc(const EncoderSettings& settings, NV_ENC_BFRAME_REF_MODE b_references,
                   NV_ENC_CONFIG& config) {
  NV_ENC_CONFIG_HEVC& hevc = config.encodeCodecConfig.hevcConfig;
  SetCommon(settings, config.gopLength, b_references, hevc);
  SetColor(settings.color, hevc.hevcVUIParameters);
  SetBitDepth(settings.bit_depth, hevc);
  // HEVC counts its levels in thirtieths.
  hevc.level = settings.level * 3;
  hevc.tier = NV_ENC_TIER_HEVC_MAIN;
  config.profileGUID =
      settings.bit_depth > 8 ? NV_ENC_HEVC_PROFILE_MAIN10_GUID : NV_ENC_HEVC_PROFILE_MAIN_GUID;
}

void SetPicture(const EncoderSettings& settings, NV_ENC_INITIALIZE_PARAMS& initialize) {
  initialize.encodeWidth = initialize.maxEncodeWidth = settings.size.width;
  initialize.encodeHeight = initialize.maxEncodeHeight = settings.size.height;
  initialize.frameRateNum = settings.frame_rate.num;
  initialize.frameRateDen = settings.frame_rate.den;
  // For AV1 these mean a render size, so there the pixels' shape is left to the container.
  AVRational shown{settings.size.width, settings.size.height};
  if (settings.codec != VideoCodec::kAv1) {
    // The pixels' shape is each term times a side, which this keeps within 32 bits.
    constexpr int kGreatestTerm = (1 << 18) - 1;
    shown = av_mul_q(shown, settings.pixel_aspect);
    av_reduce(&shown.num, &shown.den, shown.num, shown.den, kGreatestTerm);
  }
  initialize.darWidth = shown.num;
  initialize.darHeight = shown.den;
}

}  // namespace

absl::StatusOr<NvencConfig> MakeNvencConfig(NvencHandle& session, const EncoderSettings& settings,
                                            const CodecSupport& support) {
  const std::optional<GUID> codec = NvencCodecOf(settings.codec);
  if (!codec) return absl::UnimplementedError("this build's NVENC headers lack the codec");
  NvencConfig result;
  NV_ENC_INITIALIZE_PARAMS& initialize = result.initialize;
  initialize.version = NV_ENC_INITIALIZE_PARAMS_VER;
  initialize.encodeGUID = *codec;
  initialize.presetGUID = *EffortOf(settings.preset).preset;
  initialize.tuningInfo =
      settings.low_latency ? NV_ENC_TUNING_INFO_LOW_LATENCY : NV_ENC_TUNING_INFO_HIGH_QUALITY;
  // The encoder chooses picture types, and so takes pictures in display order.
  initialize.enablePTD = 1;
  SetPicture(settings, initialize);

  NV_ENC_PRESET_CONFIG preset{};
  preset.version = NV_ENC_PRESET_CONFIG_VER;
  preset.presetCfg.version = NV_ENC_CONFIG_VER;
  RETURN_IF_ERROR(session.Call("nvEncGetEncodePresetConfigEx",
                               Nvenc()->nvEncGetEncodePresetConfigEx, initialize.encodeGUID,
                               initialize.presetGUID, initialize.tuningInfo, &preset));
  NV_ENC_CONFIG& config = result.config = preset.presetCfg;
  config.version = NV_ENC_CONFIG_VER;
  config.frameFieldMode = NV_ENC_PARAMS_FRAME_FIELD_MODE_FRAME;
  SetRate(settings.rate, config.rcParams);
  SetStructure(settings, support, config);

  const NV_ENC_BFRAME_REF_MODE b_references =
      support.b_frames_as_references && result.BFrames() >= 2 ? NV_ENC_BFRAME_REF_MODE_MIDDLE
                                                              : NV_ENC_BFRAME_REF_MODE_DISABLED;
  if (settings.codec == VideoCodec::kH264) ConfigureH264(settings, b_references, config);
  if (settings.codec == VideoCodec::kHevc) ConfigureHevc(settings, b_references, config);
  if (settings.codec == VideoCodec::kAv1) ConfigureAv1(settings, b_references, config);
  return result;
}

}  // namespace transcoded

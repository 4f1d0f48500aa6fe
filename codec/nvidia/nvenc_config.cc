#include "codec/nvidia/nvenc_config.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "codec/nvidia/sdk_versions.h"

namespace transcoded::nvidia {
namespace {

// Left to itself the driver may keep this many references, whatever the level allows.
constexpr int kMostDefaultReferences = 6;
// With fewer there is no room for a B-frame among them.
constexpr int kLeastReferencesForPyramid = 4;

// A preset's tools give way to the card, but those that the tuning names do not.
absl::StatusOr<plan::NvencTools> ToolsOnCard(const plan::EncoderSettings& settings,
                                             const CodecSupport& support) {
  const plan::Tuning& tuning = settings.tuning;
  const std::pair<bool, std::string> lacks[] = {
      {tuning.b_frames > support.max_b_frames,
       support.max_b_frames == 0 ? "B-frames"
                                 : absl::StrCat("more than ", support.max_b_frames, " B-frames")},
      {tuning.b_references == true && (!support.b_frames_as_references || support.max_b_frames < 2),
       "B-frames as references"},
      {tuning.lookahead > 0 && !support.lookahead, "lookahead"},
      {(tuning.spatial_aq == true || tuning.aq_strength) && !support.spatial_aq, "spatial AQ"},
      {tuning.temporal_aq == true && !support.temporal_aq, "temporal AQ"},
      {tuning.multipass > plan::Multipass::kOff && !support.multipass, "multipass"}};
  for (const auto& [lacking, what] : lacks) {
    if (lacking) {
      return absl::UnimplementedError(
          absl::StrCat("this GPU does not encode ", support.codec, " with ", what));
    }
  }
  plan::NvencTools tools = plan::ChooseNvencTools(settings);
  tools.b_frames = std::min(tools.b_frames, support.max_b_frames);
  if (!support.lookahead) tools.lookahead = 0;
  if (!support.multipass) tools.multipass = plan::Multipass::kOff;
  tools.spatial_aq = tools.spatial_aq && support.spatial_aq;
  tools.temporal_aq = tools.temporal_aq && support.temporal_aq;
  tools.low_latency = tools.low_latency && support.low_latency;
  return tools;
}

void SetRate(const plan::EncoderSettings& settings, const plan::NvencRate& limits,
             NV_ENC_RC_PARAMS& rc) {
  const plan::RateControl& rate = settings.rate;
  const bool constant = rate.mode == plan::RateControl::Mode::kConstant;
  rc.rateControlMode = constant ? NV_ENC_PARAMS_RC_CBR : NV_ENC_PARAMS_RC_VBR;
  if (settings.tuning.qp) {
    const auto qp = static_cast<uint32_t>(*settings.tuning.qp);
    rc.rateControlMode = NV_ENC_PARAMS_RC_CONSTQP;
    rc.constQP = {qp, qp, qp};
  }
  // Constant quality is VBR with a target quality and no average.
  const int64_t quality =
      std::lround(256 * settings.tuning.fine_quality.value_or(rate.nvenc_quality));
  rc.targetQuality = static_cast<uint8_t>(quality / 256);
  rc.targetQualityLSB = static_cast<uint8_t>(quality % 256);
  rc.averageBitRate = static_cast<uint32_t>(limits.bitrate);
  rc.maxBitRate = static_cast<uint32_t>(limits.max_bitrate);
  rc.vbvBufferSize = static_cast<uint32_t>(limits.buffer_bits);
  rc.vbvInitialDelay =
      static_cast<uint32_t>(std::min(rate.initial_buffer_bits, limits.buffer_bits));
}

void SetTools(const plan::EncoderSettings& settings, const plan::NvencTools& tools,
              NV_ENC_CONFIG& config) {
  // Planned keyframes are forced by time. A limit just beyond them stays out of their way, and
  // unlike an infinite GOP it allows B-frames.
  const int gop_length = settings.fixed_gop ? 2 * settings.gop_frames + 1 : settings.gop_frames;
  config.gopLength = gop_length;
  // The driver refuses an interval as long as the GOP. Zero means intra pictures only.
  config.frameIntervalP = std::min(tools.b_frames + 1, gop_length - 1);

  NV_ENC_RC_PARAMS& rc = config.rcParams;
  rc.enableLookahead = tools.lookahead > 0 ? 1 : 0;
  rc.lookaheadDepth = static_cast<uint16_t>(tools.lookahead);
  rc.disableIadapt = tools.lookahead > 0 && settings.fixed_gop ? 1 : 0;
  // A channel writes its renditions up to where all have finished a run of B-frames.
  rc.disableBadapt = tools.lookahead > 0 && settings.low_latency ? 1 : 0;
  rc.zeroReorderDelay = tools.low_latency ? 1 : 0;
  rc.enableAQ = tools.spatial_aq ? 1 : 0;
  // Zero leaves the strength to the driver.
  rc.aqStrength = settings.tuning.aq_strength.value_or(0);
  rc.enableTemporalAQ = tools.temporal_aq ? 1 : 0;
  rc.multiPass = static_cast<NV_ENC_MULTI_PASS>(tools.multipass);
}

NvencReferences ChooseReferences(const plan::EncoderSettings& settings,
                                 const plan::NvencTools& tools, const plan::Level& level,
                                 const CodecSupport& support) {
  const bool level_binds = settings.level != 0 && level.max_references < kMostDefaultReferences;
  const int count = settings.tuning.references.value_or(level_binds ? level.max_references : 0);
  const bool pyramid =
      support.b_frames_as_references && tools.b_frames >= 2 &&
      settings.tuning.b_references.value_or(count == 0 || count >= kLeastReferencesForPyramid);
  return {static_cast<uint32_t>(count),
          pyramid ? NV_ENC_BFRAME_REF_MODE_MIDDLE : NV_ENC_BFRAME_REF_MODE_DISABLED};
}

void SetColor(const plan::Color& color, NV_ENC_CONFIG_H264_VUI_PARAMETERS& vui) {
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
void SetCommon(const plan::EncoderSettings& settings, uint32_t gop_length,
               NV_ENC_BFRAME_REF_MODE b_references, CodecConfig& codec) {
  codec.idrPeriod = gop_length;
  codec.chromaFormatIDC = 1;
  codec.useBFramesAsRef = b_references;
  codec.disableSPSPPS = settings.global_header ? 1 : 0;
  codec.repeatSPSPPS = settings.global_header ? 0 : 1;
  codec.enableFillerDataInsertion =
      settings.rate.mode == plan::RateControl::Mode::kConstant ? 1 : 0;
}

void ConfigureH264(const plan::EncoderSettings& settings, const NvencReferences& references,
                   NV_ENC_CONFIG& config) {
  NV_ENC_CONFIG_H264& h264 = config.encodeCodecConfig.h264Config;
  SetCommon(settings, config.gopLength, references.b_frames, h264);
  h264.maxNumRefFrames = references.count;
  SetColor(settings.color, h264.h264VUIParameters);
  // Tells decoders how little reordering to allow for, so that they do not assume the worst.
  h264.h264VUIParameters.bitstreamRestrictionFlag = 1;
  SetBitDepth(settings.bit_depth, h264);
  h264.level = settings.level;
  config.profileGUID = NV_ENC_H264_PROFILE_HIGH_GUID;
  if (settings.profile == plan::Profile::kHigh) return;
  config.profileGUID = NV_ENC_H264_PROFILE_MAIN_GUID;
  h264.adaptiveTransformMode = NV_ENC_H264_ADAPTIVE_TRANSFORM_DISABLE;
  if (settings.profile == plan::Profile::kMain) return;
  config.profileGUID = NV_ENC_H264_PROFILE_BASELINE_GUID;
  h264.entropyCodingMode = NV_ENC_H264_ENTROPY_CODING_MODE_CAVLC;
}

void ConfigureHevc(const plan::EncoderSettings& settings, const plan::Level& level,
                   const NvencReferences& references, NV_ENC_CONFIG& config) {
  NV_ENC_CONFIG_HEVC& hevc = config.encodeCodecConfig.hevcConfig;
  SetCommon(settings, config.gopLength, references.b_frames, hevc);
  hevc.maxNumRefFramesInDPB = references.count;
  SetColor(settings.color, hevc.hevcVUIParameters);
  SetBitDepth(settings.bit_depth, hevc);
  // HEVC counts its levels in thirtieths.
  hevc.level = settings.level * 3;
  hevc.tier = level.high_tier ? NV_ENC_TIER_HEVC_HIGH : NV_ENC_TIER_HEVC_MAIN;
  config.profileGUID =
      settings.bit_depth > 8 ? NV_ENC_HEVC_PROFILE_MAIN10_GUID : NV_ENC_HEVC_PROFILE_MAIN_GUID;
}

void SetPicture(const plan::EncoderSettings& settings, NV_ENC_INITIALIZE_PARAMS& initialize) {
  initialize.encodeWidth = initialize.maxEncodeWidth = settings.size.width;
  initialize.encodeHeight = initialize.maxEncodeHeight = settings.size.height;
  initialize.frameRateNum = settings.frame_rate.num;
  initialize.frameRateDen = settings.frame_rate.den;
  // For AV1 these mean a render size, so there the pixels' shape is left to the container.
  AVRational shown{settings.size.width, settings.size.height};
  if (settings.codec != plan::VideoCodec::kAv1) {
    // The pixels' shape is each term times a side, which this keeps within 32 bits.
    constexpr int kGreatestTerm = (1 << 18) - 1;
    shown = av_mul_q(shown, settings.pixel_aspect);
    av_reduce(&shown.num, &shown.den, shown.num, shown.den, kGreatestTerm);
  }
  initialize.darWidth = shown.num;
  initialize.darHeight = shown.den;
}

}  // namespace

absl::StatusOr<NvencConfig> MakeNvencConfig(NvencHandle& session,
                                            const plan::EncoderSettings& settings,
                                            const CodecSupport& support) {
  const std::optional<GUID> codec = NvencCodecOf(settings.codec);
  if (!codec) return absl::UnimplementedError("this build's NVENC headers lack the codec");
  ASSIGN_OR_RETURN(const plan::NvencRate rate, plan::ChooseNvencRate(settings));
  NvencConfig result;
  ASSIGN_OR_RETURN(result.tools, ToolsOnCard(settings, support));
  plan::NvencTools& tools = result.tools;
  const GUID presets[] = {NV_ENC_PRESET_P1_GUID, NV_ENC_PRESET_P2_GUID, NV_ENC_PRESET_P3_GUID,
                          NV_ENC_PRESET_P4_GUID, NV_ENC_PRESET_P5_GUID, NV_ENC_PRESET_P6_GUID,
                          NV_ENC_PRESET_P7_GUID};
  NV_ENC_INITIALIZE_PARAMS& initialize = result.initialize;
  initialize.version = NV_ENC_INITIALIZE_PARAMS_VER;
  initialize.encodeGUID = *codec;
  initialize.presetGUID = presets[tools.preset - 1];
  initialize.tuningInfo =
      tools.low_latency ? NV_ENC_TUNING_INFO_LOW_LATENCY : NV_ENC_TUNING_INFO_HIGH_QUALITY;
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
  SetRate(settings, rate, config.rcParams);
  SetTools(settings, tools, config);
  tools.b_frames = std::max(config.frameIntervalP - 1, 0);

  // Unless one is named, the driver finds H.264's and HEVC's level from the rate.
  const NvencReferences references = ChooseReferences(settings, tools, rate.level, support);
  if (settings.codec == plan::VideoCodec::kH264) ConfigureH264(settings, references, config);
  if (settings.codec == plan::VideoCodec::kHevc)
    ConfigureHevc(settings, rate.level, references, config);
  if (settings.codec == plan::VideoCodec::kAv1)
    ConfigureAv1(settings, rate.level, references, config);
  return result;
}

}  // namespace transcoded::nvidia

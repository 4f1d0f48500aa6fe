#include "tests/sim_driver/nvenc/config.h"

#include <algorithm>

#include "tests/sim_driver/cuda/results.h"
#include "tests/sim_driver/machine/event_log.h"
#include "tests/sim_driver/nvenc/capabilities.h"
#include "tests/sim_driver/nvenc/levels.h"

namespace transcoded::sim {
namespace {

NVENCSTATUS Require(bool condition, int gpu, std::string_view rule, std::string_view otherwise) {
  return condition ? NV_ENC_SUCCESS : Refuse(NV_ENC_ERR_INVALID_PARAM, gpu, rule, otherwise);
}

std::optional<Profile> ReadProfile(Codec codec, const GUID& guid) {
  if (Same(guid, NV_ENC_CODEC_PROFILE_AUTOSELECT_GUID) || Same(guid, GUID{})) {
    return Profile::kAutomatic;
  }
  const bool h264 = codec == Codec::kH264;
  const bool hevc = codec == Codec::kHevc;
  const auto only = [](bool fits, Profile p) { return fits ? std::optional(p) : std::nullopt; };
  if (Same(guid, NV_ENC_H264_PROFILE_BASELINE_GUID)) return only(h264, Profile::kBaseline);
  if (Same(guid, NV_ENC_H264_PROFILE_MAIN_GUID)) return only(h264, Profile::kMain);
  if (Same(guid, NV_ENC_H264_PROFILE_HIGH_GUID)) return only(h264, Profile::kHigh);
  if (Same(guid, NV_ENC_HEVC_PROFILE_MAIN_GUID)) return only(hevc, Profile::kMain);
  if (Same(guid, NV_ENC_HEVC_PROFILE_MAIN10_GUID)) return only(hevc, Profile::kMain10);
  return only(codec == Codec::kAv1, Profile::kAutomatic);  // AV1 has only one.
}

void ReadRateControl(const NV_ENC_RC_PARAMS& in, EncoderConfig& config) {
  config.rate_control = in.rateControlMode;
  config.lookahead = in.enableLookahead ? in.lookaheadDepth : 0;
  if (in.rateControlMode == NV_ENC_PARAMS_RC_CONSTQP) config.quality = in.constQP.qpInterP;
  if (in.rateControlMode == NV_ENC_PARAMS_RC_VBR) config.quality = in.targetQuality;
  config.quality_fraction = in.targetQualityLSB / 256.0;
  config.spatial_aq = in.enableAQ;
  config.temporal_aq = in.enableTemporalAQ;
  config.aq_strength = in.aqStrength;
  config.multipass = in.multiPass;
  config.bitrate = in.averageBitRate;
  config.max_bitrate = in.maxBitRate;
  config.buffer_bits = in.vbvBufferSize;
  config.initial_buffer_bits = in.vbvInitialDelay;
}

NVENCSTATUS CheckSizes(int gpu, const EncoderCodec& codec, const EncoderConfig& config) {
  const auto [width, height] = config.size;
  const std::string size = SizeText(width, height);
  SIM_TRY(Require(width >= codec.min_size.width && height >= codec.min_size.height &&
                      std::max(config.max_size.width, config.max_size.height) <= codec.max_side,
                  gpu, "size_limit", size + " or its maximum is outside the caps"));
  SIM_TRY(Require(width <= config.max_size.width && height <= config.max_size.height, gpu,
                  "size_limit", size + " is above maxEncodeWidth or maxEncodeHeight"));
  SIM_TRY(Require(width % 2 == 0 && height % 2 == 0, gpu, "size_limit", size + " is odd"));
  const Size aspect = config.display_aspect;
  return Require(config.codec != Codec::kAv1 || aspect.width == 0 || aspect.width >= width ||
                     aspect.height >= height,
                 gpu, "invalid_argument", "in AV1, darWidth and darHeight are a size, not a ratio");
}

NVENCSTATUS CheckFormat(int gpu, const EncoderConfig& config) {
  const int deepest = config.codec == Codec::kH264 ? 8 : 10;
  for (const int depth : {config.input_depth, config.output_depth}) {
    SIM_TRY(Require(depth == 8 || depth == deepest, gpu, "unsupported", "that bit depth"));
  }
  SIM_TRY(Require(config.chroma_format == 1, gpu, "unsupported", "chromaFormatIDC is not 1"));
  return Require(config.output_depth == 8 || config.profile != Profile::kMain, gpu,
                 "invalid_argument", "10 bits need a 10-bit profile");
}

NVENCSTATUS CheckStructure(int gpu, const EncoderCodec& codec, const EncoderConfig& config) {
  const auto require = [gpu](bool condition, std::string_view otherwise) {
    return Require(condition, gpu, "invalid_argument", otherwise);
  };
  SIM_TRY(require(config.b_frames <= codec.max_b_frames, "more B-frames than the caps allow"));
  SIM_TRY(require(config.b_frames == 0 || config.profile != Profile::kBaseline,
                  "the baseline profile has no B-frames"));
  SIM_TRY(require(config.gop_length > static_cast<uint32_t>(config.b_frames),
                  "gopLength is under frameIntervalP"));
  SIM_TRY(require(config.multipass <= NV_ENC_TWO_PASS_FULL_RESOLUTION, "no such multipass mode"));
  SIM_TRY(require(config.lookahead <= 31 - config.b_frames, "lookaheadDepth is over 31 - B"));
  SIM_TRY(require(config.rate_control <= NV_ENC_PARAMS_RC_CBR, "a legacy rate control mode"));
  const bool constant = config.rate_control == NV_ENC_PARAMS_RC_CONSTQP;
  const int worst = config.codec != Codec::kAv1 ? 51 : constant ? 255 : 63;
  SIM_TRY(require(config.quality >= 0 && config.quality <= worst, "the quality is out of range"));
  return require(constant || config.quality == 0 || config.bitrate == 0,
                 "targetQuality needs an averageBitRate of 0");
}

}  // namespace

const char* CodecName(Codec codec) {
  return codec == Codec::kH264 ? "h264" : codec == Codec::kHevc ? "hevc" : "av1";
}

Subject SubjectOf(const EncoderConfig& config) {
  Subject subject{config.size,
                  config.size,
                  {CodecName(config.codec), config.output_depth > 8 ? "10bit" : "8bit"}};
  if (config.b_frames > 0) subject.traits.emplace_back("b_frames");
  if (config.lookahead > 0) subject.traits.emplace_back("lookahead");
  if (config.low_latency) subject.traits.emplace_back("low_latency");
  return subject;
}

bool Speaks(uint32_t api_version) {
  // SDK 13.0 has the structures of 12.2, with some of their reserved fields put to use.
  constexpr uint32_t kSdk12_2 = 12 | 2 << 24;
  constexpr uint32_t kSdk13_0 = 13;
  return api_version == NVENCAPI_VERSION ||
         (api_version == kSdk13_0 && NVENCAPI_VERSION == kSdk12_2);
}

NVENCSTATUS CheckVersion(int gpu, const void* structure, size_t bytes, uint32_t expected) {
  constexpr uint32_t kApiVersionBits = 0x0F0000FF;
  constexpr size_t kReservedBytes = 32;
  if (structure == nullptr) return Refuse(NV_ENC_ERR_INVALID_PTR, gpu, "invalid_argument", "null");
  const uint32_t version = *static_cast<const uint32_t*>(structure);
  if (((version ^ expected) & ~kApiVersionBits) != 0 || !Speaks(version & kApiVersionBits)) {
    return Refuse(NV_ENC_ERR_INVALID_VERSION, gpu, "struct_version", "a wrong version field");
  }
  const uint8_t* end = static_cast<const uint8_t*>(structure) + bytes;
  if (bytes > kReservedBytes && std::any_of(end - kReservedBytes, end, std::identity())) {
    return Refuse(NV_ENC_ERR_INVALID_VERSION, gpu, "struct_version", "reserved fields are not 0");
  }
  return NV_ENC_SUCCESS;
}

NVENCSTATUS ReadConfig(int gpu, const NV_ENC_INITIALIZE_PARAMS& params, EncoderConfig& config) {
  SIM_TRY(CheckVersion(gpu, &params, NV_ENC_INITIALIZE_PARAMS_VER));
  const EncoderCodec* codec = FindEncoderCodec(gpu, params.encodeGUID);
  if (codec == nullptr) return NV_ENC_ERR_UNSUPPORTED_PARAM;
  const int preset = PresetNumber(gpu, params.presetGUID, params.tuningInfo);
  if (preset == 0) return NV_ENC_ERR_INVALID_PARAM;
  const NV_ENC_CONFIG in = params.encodeConfig != nullptr
                               ? *params.encodeConfig
                               : PresetConfig(codec->codec, preset, params.tuningInfo);
  SIM_TRY(CheckVersion(gpu, &in, NV_ENC_CONFIG_VER));
  SIM_TRY(Require(!params.enableEncodeAsync, gpu, "unsupported", "Linux has no asynchronous mode"));
  SIM_TRY(Require(params.enablePTD && in.frameFieldMode <= NV_ENC_PARAMS_FRAME_FIELD_MODE_FRAME &&
                      params.tuningInfo != NV_ENC_TUNING_INFO_LOSSLESS,
                  gpu, "not_simulated", "enablePTD = 0, field coding or lossless coding"));
  const std::optional<Profile> profile = ReadProfile(codec->codec, in.profileGUID);
  if (!profile) return Require(false, gpu, "unsupported", "that profile");

  const auto size = [](uint32_t width, uint32_t height) {
    return Size{static_cast<int>(width), static_cast<int>(height)};
  };
  config = {.codec = codec->codec, .profile = *profile, .preset = preset};
  config.size = size(params.encodeWidth, params.encodeHeight);
  config.max_size = size(params.maxEncodeWidth, params.maxEncodeHeight);
  if (config.max_size == Size{}) config.max_size = config.size;
  config.display_aspect = size(params.darWidth, params.darHeight);
  if (params.frameRateNum != 0 && params.frameRateDen != 0) {
    config.rate_numerator = params.frameRateNum;
    config.rate_denominator = params.frameRateDen;
  }
  config.gop_length = in.gopLength;
  config.b_frames = std::max(in.frameIntervalP - 1, 0);
  config.low_latency = params.tuningInfo == NV_ENC_TUNING_INFO_LOW_LATENCY ||
                       params.tuningInfo == NV_ENC_TUNING_INFO_ULTRA_LOW_LATENCY;
  config.needs_frame_index = IsUltraHighQuality(params.tuningInfo);
  ReadRateControl(in.rcParams, config);
  ReadCodecConfig(in, config);
  SIM_TRY(CheckSizes(gpu, *codec, config));
  SIM_TRY(CheckFormat(gpu, config));
  SIM_TRY(CheckStructure(gpu, *codec, config));
  config.misdeclares = Spoils("misdeclare", gpu, SubjectOf(config));
  return ApplyLevel(gpu, config);
}

}  // namespace transcoded::sim

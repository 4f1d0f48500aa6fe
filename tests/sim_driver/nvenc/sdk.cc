#include "tests/sim_driver/nvenc/sdk.h"

#define SIM_SDK (NVENCAPI_MAJOR_VERSION * 10 + NVENCAPI_MINOR_VERSION)

namespace transcoded::sim {
namespace {

constexpr int kUltraHighQualityTuning = 5;

template <typename CodecConfig>
void SetDefaults(uint32_t gop_length, CodecConfig& out) {
  out.idrPeriod = gop_length;
  out.chromaFormatIDC = 1;
  if constexpr (requires { out.inputBitDepth; }) {
    out.inputBitDepth = out.outputBitDepth = static_cast<decltype(out.inputBitDepth)>(8);
  }
}

template <typename CodecConfig>
void ReadShared(const CodecConfig& in, EncoderConfig& config) {
  config.idr_period = in.idrPeriod != 0 ? in.idrPeriod : config.gop_length;
  config.chroma_format = in.chromaFormatIDC;
  config.b_references = in.useBFramesAsRef != NV_ENC_BFRAME_REF_MODE_DISABLED;
  if constexpr (requires { in.inputBitDepth; }) {
    if (in.inputBitDepth != 0) config.input_depth = in.inputBitDepth;
    if (in.outputBitDepth != 0) config.output_depth = in.outputBitDepth;
  } else if constexpr (requires { in.pixelBitDepthMinus8; }) {
    config.input_depth = config.output_depth = 8 + in.pixelBitDepthMinus8;
    if constexpr (requires { in.inputPixelBitDepthMinus8; }) {
      config.input_depth = 8 + in.inputPixelBitDepthMinus8;
    }
  }
  if constexpr (requires { in.outputMaxCll; }) {
    config.mastering_display = in.outputMasteringDisplay;
    config.content_light_level = in.outputMaxCll;
  }
}

template <typename CodecConfig>
void ReadNalCodec(const CodecConfig& in, const NV_ENC_CONFIG_H264_VUI_PARAMETERS& vui,
                  EncoderConfig& config) {
  ReadShared(in, config);
  config.omit_headers = in.disableSPSPPS;
  config.repeat_headers = in.repeatSPSPPS;
  config.access_unit_delimiters = in.outputAUD;
  if (vui.chromaSampleLocationFlag) config.colour.chroma_location = vui.chromaSampleLocationTop;
  if (!vui.videoSignalTypePresentFlag) return;
  config.colour.full_range = vui.videoFullRangeFlag != 0;
  if (!vui.colourDescriptionPresentFlag) return;
  config.colour.primaries = vui.colourPrimaries;
  config.colour.transfer = vui.transferCharacteristics;
  config.colour.matrix = vui.colourMatrix;
}

void AddPayloads(const NV_ENC_SEI_PAYLOAD* payloads, uint32_t count, std::vector<Metadata>& out) {
  for (const NV_ENC_SEI_PAYLOAD& one : std::span(payloads, count)) {
    out.push_back({one.payloadType, {one.payload, one.payload + one.payloadSize}});
  }
}

[[maybe_unused]] void AddBigEndian(uint32_t value, int bytes, Metadata& out) {
  while (bytes-- > 0) out.payload.push_back(value >> (8 * bytes));
}

template <typename CodecPicture>
void AddHdr(const EncoderConfig& config, const CodecPicture& picture, std::vector<Metadata>& out) {
  if constexpr (requires { picture.pMasteringDisplay; }) {
    const bool av1 = config.codec == Codec::kAv1;
    if (const auto* display = picture.pMasteringDisplay; display && config.mastering_display) {
      Metadata& message = out.emplace_back(Metadata{av1 ? 2U : 137U});
      for (const auto& point : {av1 ? display->r : display->g, av1 ? display->g : display->b,
                                av1 ? display->b : display->r, display->whitePoint}) {
        AddBigEndian(point.x, 2, message);
        AddBigEndian(point.y, 2, message);
      }
      AddBigEndian(display->maxLuma, 4, message);
      AddBigEndian(display->minLuma, 4, message);
    }
    if (const auto* light = picture.pMaxCll; light && config.content_light_level) {
      Metadata& message = out.emplace_back(Metadata{av1 ? 1U : 144U});
      AddBigEndian(light->maxContentLightLevel, 2, message);
      AddBigEndian(light->maxPicAverageLightLevel, 2, message);
    }
  }
}

}  // namespace

std::span<const EncoderCodec> EncoderCodecs() {
  static const EncoderCodec kCodecs[] = {
      {Codec::kH264, NV_ENC_CODEC_H264_GUID, {145, 49}, 4096, 4},
      {Codec::kHevc, NV_ENC_CODEC_HEVC_GUID, {129, 33}, 8192, 5},
#if SIM_SDK >= 120
      {Codec::kAv1, NV_ENC_CODEC_AV1_GUID, {192, 128}, 8192, 7},
#endif
  };
  return kCodecs;
}

bool IsUltraHighQuality(NV_ENC_TUNING_INFO tuning) {
  return SIM_SDK >= 122 && static_cast<int>(tuning) == kUltraHighQualityTuning;
}

bool IsKnownTuning(NV_ENC_TUNING_INFO tuning) {
  return tuning > NV_ENC_TUNING_INFO_UNDEFINED && tuning < NV_ENC_TUNING_INFO_COUNT;
}

void SetCodecDefaults(Codec codec, NV_ENC_CONFIG& out) {
  if (codec == Codec::kH264) SetDefaults(out.gopLength, out.encodeCodecConfig.h264Config);
  if (codec == Codec::kHevc) SetDefaults(out.gopLength, out.encodeCodecConfig.hevcConfig);
#if SIM_SDK >= 120
  if (codec == Codec::kAv1) {
    NV_ENC_CONFIG_AV1& av1 = out.encodeCodecConfig.av1Config;
    SetDefaults(out.gopLength, av1);
    av1.level = NV_ENC_LEVEL_AV1_AUTOSELECT;
    av1.colorPrimaries = NV_ENC_VUI_COLOR_PRIMARIES_UNSPECIFIED;
    av1.transferCharacteristics = NV_ENC_VUI_TRANSFER_CHARACTERISTIC_UNSPECIFIED;
    av1.matrixCoefficients = NV_ENC_VUI_MATRIX_COEFFS_UNSPECIFIED;
  }
#endif
}

void ReadCodecConfig(const NV_ENC_CONFIG& in, EncoderConfig& config) {
  const NV_ENC_CODEC_CONFIG& own = in.encodeCodecConfig;
  if (config.codec == Codec::kH264) {
    ReadNalCodec(own.h264Config, own.h264Config.h264VUIParameters, config);
    config.level = own.h264Config.level;
    config.references = own.h264Config.maxNumRefFrames;
  } else if (config.codec == Codec::kHevc) {
    ReadNalCodec(own.hevcConfig, own.hevcConfig.hevcVUIParameters, config);
    config.level = own.hevcConfig.level / 3;
    config.high_tier = own.hevcConfig.tier == NV_ENC_TIER_HEVC_HIGH;
    config.references = own.hevcConfig.maxNumRefFramesInDPB;
  }
#if SIM_SDK >= 120
  if (config.codec == Codec::kAv1) {
    const NV_ENC_CONFIG_AV1& av1 = own.av1Config;
    ReadShared(av1, config);
    if (av1.level != NV_ENC_LEVEL_AV1_AUTOSELECT)
      config.level = 20 + av1.level / 4 * 10 + av1.level % 4;
    config.high_tier = av1.tier == NV_ENC_TIER_AV1_1;
    config.references = av1.maxNumRefFramesInDPB;
    config.omit_headers = av1.disableSeqHdr;
    config.repeat_headers = av1.repeatSeqHdr;
    config.colour = {av1.colorPrimaries, av1.transferCharacteristics, av1.matrixCoefficients,
                     av1.colorRange != 0};
  }
#endif
#if SIM_SDK >= 122
  config.needs_frame_index |= in.rcParams.lookaheadLevel > NV_ENC_LOOKAHEAD_LEVEL_0 &&
                              in.rcParams.lookaheadLevel <= NV_ENC_LOOKAHEAD_LEVEL_3;
#endif
}

std::vector<Metadata> ReadMetadata(const EncoderConfig& config, const NV_ENC_PIC_PARAMS& picture) {
  const NV_ENC_CODEC_PIC_PARAMS& own = picture.codecPicParams;
  std::vector<Metadata> metadata;
  if (config.codec == Codec::kH264) {
    AddPayloads(own.h264PicParams.seiPayloadArray, own.h264PicParams.seiPayloadArrayCnt, metadata);
  } else if (config.codec == Codec::kHevc) {
    AddHdr(config, own.hevcPicParams, metadata);
    AddPayloads(own.hevcPicParams.seiPayloadArray, own.hevcPicParams.seiPayloadArrayCnt, metadata);
  }
#if SIM_SDK >= 120
  if (config.codec == Codec::kAv1) {
    AddHdr(config, own.av1PicParams, metadata);
    AddPayloads(own.av1PicParams.obuPayloadArray, own.av1PicParams.obuPayloadArrayCnt, metadata);
  }
#endif
  return metadata;
}

}  // namespace transcoded::sim

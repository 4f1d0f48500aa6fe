#include "codec/nvidia/sdk_versions.h"

#define SDK_AT_LEAST(major, minor) \
  (NVENCAPI_MAJOR_VERSION * 10 + NVENCAPI_MINOR_VERSION >= (major) * 10 + (minor))

namespace transcoded::nvidia {

std::optional<SurfaceFormat> SurfaceFormatFor(cudaVideoCodec codec, cudaVideoChromaFormat chroma,
                                              int bit_depth) {
  if (codec == cudaVideoCodec_JPEG && chroma > cudaVideoChromaFormat_420) {
    return SurfaceFormat{cudaVideoSurfaceFormat_NV12, AV_PIX_FMT_NV12,
                         chroma == cudaVideoChromaFormat_422 ? 422 : 444};
  }
  // Deeper samples sit at the top of 16 bits.
  const bool deep = bit_depth > 8;
  if (chroma == cudaVideoChromaFormat_420) {
    if (!deep) return SurfaceFormat{cudaVideoSurfaceFormat_NV12, AV_PIX_FMT_NV12, 420};
    return SurfaceFormat{cudaVideoSurfaceFormat_P016,
                         bit_depth == 10 ? AV_PIX_FMT_P010 : AV_PIX_FMT_P016, 420};
  }
  if (chroma == cudaVideoChromaFormat_444) {
    return deep ? SurfaceFormat{cudaVideoSurfaceFormat_YUV444_16Bit, AV_PIX_FMT_YUV444P16, 444}
                : SurfaceFormat{cudaVideoSurfaceFormat_YUV444, AV_PIX_FMT_YUV444P, 444};
  }
#if SDK_AT_LEAST(13, 0)
  if (chroma == cudaVideoChromaFormat_422) {
    return deep ? SurfaceFormat{cudaVideoSurfaceFormat_P216, AV_PIX_FMT_P216, 422}
                : SurfaceFormat{cudaVideoSurfaceFormat_NV16, AV_PIX_FMT_NV16, 422};
  }
#endif
  return std::nullopt;
}

std::optional<GUID> NvencCodecOf(plan::VideoCodec codec) {
  if (codec == plan::VideoCodec::kH264) return NV_ENC_CODEC_H264_GUID;
  if (codec == plan::VideoCodec::kHevc) return NV_ENC_CODEC_HEVC_GUID;
#if SDK_AT_LEAST(12, 0)
  if (codec == plan::VideoCodec::kAv1) return NV_ENC_CODEC_AV1_GUID;
#endif
  return std::nullopt;
}

void SetBitDepth([[maybe_unused]] int bit_depth, [[maybe_unused]] NV_ENC_CONFIG_H264& config) {
#if SDK_AT_LEAST(12, 2)
  config.inputBitDepth = config.outputBitDepth = static_cast<NV_ENC_BIT_DEPTH>(bit_depth);
#endif
}

void SetBitDepth(int bit_depth, NV_ENC_CONFIG_HEVC& config) {
#if SDK_AT_LEAST(12, 2)
  config.inputBitDepth = config.outputBitDepth = static_cast<NV_ENC_BIT_DEPTH>(bit_depth);
#else
  config.pixelBitDepthMinus8 = bit_depth - 8;
#endif
}

void ConfigureAv1([[maybe_unused]] const plan::EncoderSettings& settings,
                  [[maybe_unused]] const plan::Level& level,
                  [[maybe_unused]] const NvencReferences& references,
                  [[maybe_unused]] NV_ENC_CONFIG& config) {
#if SDK_AT_LEAST(12, 0)
  config.profileGUID = NV_ENC_AV1_PROFILE_MAIN_GUID;
  NV_ENC_CONFIG_AV1& av1 = config.encodeCodecConfig.av1Config;
  // Left to choose, recent drivers declare 7.3, which is undefined and which libaom refuses.
  // Level 2.0 is number 0, and each major level has four.
  av1.level = (level.tenths / 10 - 2) * 4 + level.tenths % 10;
  av1.tier = level.high_tier ? NV_ENC_TIER_AV1_1 : NV_ENC_TIER_AV1_0;
  av1.idrPeriod = config.gopLength;
  av1.chromaFormatIDC = 1;
  av1.outputAnnexBFormat = 0;
  av1.enableBitstreamPadding = settings.rate.mode == plan::RateControl::Mode::kConstant ? 1 : 0;
  // Every container wants a sequence header in each keyframe, besides the one in its own header.
  av1.disableSeqHdr = 0;
  av1.repeatSeqHdr = 1;
  av1.useBFramesAsRef = references.b_frames;
  av1.maxNumRefFramesInDPB = references.count;
  av1.colorPrimaries = static_cast<NV_ENC_VUI_COLOR_PRIMARIES>(settings.color.primaries);
  av1.transferCharacteristics =
      static_cast<NV_ENC_VUI_TRANSFER_CHARACTERISTIC>(settings.color.transfer);
  av1.matrixCoefficients = static_cast<NV_ENC_VUI_MATRIX_COEFFS>(settings.color.matrix);
  av1.colorRange = 0;
  // On the left luma sample, between two rows.
  av1.chromaSamplePosition = 1;
#if SDK_AT_LEAST(12, 2)
  av1.inputBitDepth = av1.outputBitDepth = static_cast<NV_ENC_BIT_DEPTH>(settings.bit_depth);
#else
  av1.inputPixelBitDepthMinus8 = av1.pixelBitDepthMinus8 = settings.bit_depth - 8;
#endif
#endif
}

}  // namespace transcoded::nvidia

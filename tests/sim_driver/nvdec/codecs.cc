#include "tests/sim_driver/nvdec/codecs.h"

namespace transcoded::sim {
namespace {

constexpr DecoderCodec kCodecs[] = {
    {cudaVideoCodec_MPEG1, "mpeg1", "mpeg1video", true, 16, 48, 16, 4080, 65280},
    {cudaVideoCodec_MPEG2, "mpeg2", "mpeg2video", true, 16, 48, 16, 4080, 65280},
    {cudaVideoCodec_MPEG4, "mpeg4", "mpeg4", true, 16, 48, 16, 2048, 8192},
    {cudaVideoCodec_VC1, "vc1", "vc1", true, 16, 48, 16, 2032, 8192},
    {cudaVideoCodec_H264, "h264", "h264", true, 16, 48, 16, 4096, 65536},
    {cudaVideoCodec_HEVC, "hevc", "hevc", true, 16, 144, 144, 8192, 262144},
    {cudaVideoCodec_JPEG, "jpeg", "mjpeg", false, 16, 64, 64, 32768, 67108864},
    {cudaVideoCodec_VP8, "vp8", "vp8", false, 16, 48, 16, 4096, 65536},
    {cudaVideoCodec_VP9, "vp9", "vp9", false, 16, 128, 128, 8192, 262144},
    {cudaVideoCodec_AV1, "av1", "libdav1d", false, 1, 128, 128, 8192, 262144},
};

bool IsSupported(const Card& card, const CUVIDDECODECAPS& caps) {
  const unsigned extra_bits = caps.nBitDepthMinus8;
  const bool is_420 = caps.eChromaFormat == cudaVideoChromaFormat_420;
  const bool up_to_12_bits = extra_bits == 0 || extra_bits == 2 || extra_bits == 4;
  switch (caps.eCodecType) {
    case cudaVideoCodec_HEVC:
      return up_to_12_bits && (is_420 || caps.eChromaFormat == cudaVideoChromaFormat_444);
    case cudaVideoCodec_JPEG:
      return extra_bits == 0;
    case cudaVideoCodec_VP9:
      return up_to_12_bits && is_420;
    case cudaVideoCodec_AV1:
      return card.decodes_av1 && is_420 && (extra_bits == 0 || extra_bits == 2);
    default:
      return is_420 && extra_bits == 0;
  }
}

}  // namespace

const DecoderCodec* FindDecoderCodec(cudaVideoCodec type) {
  for (const DecoderCodec& codec : kCodecs) {
    if (codec.type == type) return &codec;
  }
  return nullptr;
}

std::vector<std::string_view> TraitsOf(cudaVideoCodec type, unsigned extra_bits) {
  const DecoderCodec* codec = FindDecoderCodec(type);
  return {codec != nullptr ? codec->name : "", extra_bits > 0 ? "10bit" : "8bit"};
}

void FillDecoderCaps(const Card& card, CUVIDDECODECAPS& caps) {
  caps = {caps.eCodecType, caps.eChromaFormat, caps.nBitDepthMinus8};
  const DecoderCodec* codec = FindDecoderCodec(caps.eCodecType);
  if (codec == nullptr || !IsSupported(card, caps)) return;
  const bool is_444 =
      caps.eChromaFormat == cudaVideoChromaFormat_444 && caps.eCodecType != cudaVideoCodec_JPEG;
  const int narrow = is_444 ? cudaVideoSurfaceFormat_YUV444 : cudaVideoSurfaceFormat_NV12;
  const int wide = is_444 ? cudaVideoSurfaceFormat_YUV444_16Bit : cudaVideoSurfaceFormat_P016;
  caps.bIsSupported = 1;
  caps.nNumNVDECs = card.decoders;
  caps.nOutputFormatMask = 1 << narrow | (caps.nBitDepthMinus8 > 0 ? 1 << wide : 0);
  caps.nMaxWidth = caps.nMaxHeight = codec->max_side;
  caps.nMaxMBCount = codec->max_macroblocks;
  caps.nMinWidth = codec->min_width;
  caps.nMinHeight = codec->min_height;
}

}  // namespace transcoded::sim

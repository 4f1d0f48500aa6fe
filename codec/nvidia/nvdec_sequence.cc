#include "codec/nvidia/nvdec_sequence.h"

#include <algorithm>

#include "absl/strings/str_format.h"

namespace transcoded::nvidia {
namespace {

plan::Size RoundedUp(cudaVideoCodec codec, unsigned width, unsigned height) {
  const auto round_up = [unit = IsMpeg1Or2(codec) ? kMacroblockSide : 2](unsigned side) {
    return (static_cast<int>(side) + unit - 1) / unit * unit;
  };
  return {round_up(width), round_up(height)};
}

// Each frame of AV1 may have a size of its own, and still refer to the others.
plan::Size GreatestSizeOf(const CUVIDEOFORMAT& format, plan::Size coded) {
  if (format.codec != cudaVideoCodec_AV1 || format.seqhdr_data_length == 0) return coded;
  // The length says that the format is the first member of this larger structure.
  const CUVIDAV1SEQHDR& header = reinterpret_cast<const CUVIDEOFORMATEX&>(format).av1;
  const plan::Size stated = RoundedUp(format.codec, header.max_width, header.max_height);
  return {std::max(stated.width, coded.width), std::max(stated.height, coded.height)};
}

plan::Rect VisiblePartOf(const CUVIDEOFORMAT& format, std::optional<plan::Size> stated) {
  const auto& area = format.display_area;
  const plan::Rect shown{area.left, area.top, area.right - area.left, area.bottom - area.top};
  // The parser rounds VP8's size to an even one.
  if (stated && format.codec == cudaVideoCodec_VP8) return {0, 0, stated->width, stated->height};
  if (!stated || stated->width > shown.width || stated->height > shown.height) return shown;
  // The parser overlooks a crop on the left or at the top.
  return {area.right - stated->width, area.bottom - stated->height, stated->width, stated->height};
}

// What a sequence header says about every frame that follows it.
stage::FrameInfo InfoOf(const CUVIDEOFORMAT& format, plan::Size shown) {
  stage::FrameInfo info;
  // For other codecs the parser fills these in with values that the stream never gave.
  if (format.codec != cudaVideoCodec_H264 && format.codec != cudaVideoCodec_HEVC &&
      format.codec != cudaVideoCodec_MPEG2) {
    return info;
  }
  const auto& signal = format.video_signal_description;
  const auto known = [](int value, int count) { return value > 0 && value < count ? value : 2; };
  info.color = {static_cast<AVColorPrimaries>(known(signal.color_primaries, AVCOL_PRI_NB)),
                static_cast<AVColorTransferCharacteristic>(
                    known(signal.transfer_characteristics, AVCOL_TRC_NB)),
                static_cast<AVColorSpace>(known(signal.matrix_coefficients, AVCOL_SPC_NB)),
                signal.video_full_range_flag != 0};
  const AVRational aspect{format.display_aspect_ratio.x, format.display_aspect_ratio.y};
  if (IsPositive(aspect)) info.pixel_aspect = av_div_q(aspect, {shown.width, shown.height});
  return info;
}

}  // namespace

absl::StatusOr<NvdecSequence> ReadNvdecSequence(const CUVIDEOFORMAT& format,
                                                const std::string& codec,
                                                std::optional<plan::Size> stated_size,
                                                int spare_surfaces,
                                                const EngineCapabilities& nvdec) {
  const int depth = format.bit_depth_luma_minus8 + 8;
  const plan::Size coded = RoundedUp(format.codec, format.coded_width, format.coded_height);
  const plan::Size greatest = GreatestSizeOf(format, coded);
  const plan::Rect shown = VisiblePartOf(format, stated_size);
  const std::optional<SurfaceFormat> surface =
      SurfaceFormatFor(format.codec, format.chroma_format, depth);
  if (!surface || format.bit_depth_chroma_minus8 != format.bit_depth_luma_minus8 ||
      nvdec.Find(codec, depth, surface->chroma, coded) == nullptr ||
      nvdec.Find(codec, depth, surface->chroma, greatest) == nullptr ||
      format.min_num_decode_surfaces > kMostNvdecSurfaces || shown.x < 0 || shown.y < 0 ||
      shown.width < 1 || shown.height < 1 || shown.x + shown.width > coded.width ||
      shown.y + shown.height > coded.height) {
    constexpr const char* kChromaNames[] = {"grey", "4:2:0", "4:2:2", "4:4:4"};
    return absl::UnimplementedError(
        absl::StrFormat("this GPU does not decode %s at %dx%d, %d bit, %s", codec, shown.width,
                        shown.height, depth, kChromaNames[format.chroma_format & 3]));
  }
  const int surfaces =
      std::clamp(format.min_num_decode_surfaces + spare_surfaces, 2, kMostNvdecSurfaces);
  return NvdecSequence{
      {format.codec, format.chroma_format, depth, surface->nvdec, coded, greatest, surfaces},
      surface->pixels,
      shown,
      InfoOf(format, shown.size())};
}

}  // namespace transcoded::nvidia

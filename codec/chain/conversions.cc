#include "codec/chain/conversions.h"

namespace transcoded::chain {

stage::Conversion ConversionOf(const stage::Frame& frame, const plan::VideoInfo& source,
                               const plan::RenditionPlan& rendition, AVPixelFormat format) {
  const stage::FrameInfo& info = frame.info();
  const plan::Piece* piece = info.piece;
  const plan::VideoInfo& video = piece != nullptr && piece->video ? *piece->video : source;
  // The crop and the rotation are of the main input alone.
  const plan::Geometry geometry =
      piece == nullptr || piece->input.empty()
          ? rendition.geometry
          : rendition.geometry.ForOtherVideo(video.shape, video.orientation, video.aperture);
  const bool own_aspect =
      !video.container_sets_aspect && plan::IsCrediblePixelAspect(info.pixel_aspect);
  const plan::Shape shape{frame.picture().size,
                          own_aspect ? info.pixel_aspect : video.shape.pixel_aspect};
  const plan::Color color = plan::ColorOfFrame(info.color, video.color);
  return {.layout = geometry.LayoutFor(shape),
          .size = rendition.encoder.size,
          .format = format,
          .color = {.from = color,
                    .to = rendition.encoder.color,
                    .source_depth = frame.picture().BitDepth(),
                    .peak_nits = plan::PeakNits(color, video.hdr)}};
}

AVPixelFormat FormatForScoring(const stage::Picture& picture) {
  if (picture.Subsampling() == plan::Size{2, 2}) return picture.format;
  return picture.BitDepth() > 8 ? AV_PIX_FMT_YUV420P10 : AV_PIX_FMT_YUV420P;
}

}  // namespace transcoded::chain

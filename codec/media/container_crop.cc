#include "codec/media/container_crop.h"

#include "codec/media/ffmpeg_versions.h"
#include "codec/plan/units.h"

namespace transcoded {
namespace {

std::optional<Rect> FindCrop(const AVInputFormat& container, const AVStream& stream,
                             const HeaderReader& read, Size size) {
  if (kReadsContainerCrop) return ContainerCropOf(stream, size);
  if (IsOneOf(container, "mov")) return FindMp4Crop(read, size);
  if (IsOneOf(container, "matroska")) return FindMatroskaCrop(read, size);
  return std::nullopt;
}

// libavformat can work out the pixels' shape from the size on screen and the uncropped size.
void AllowForCropInAspect(const AVInputFormat& container, const HeaderReader& read,
                          const ContainerCrop& crop, AVRational& aspect) {
  const auto& [stated, shown] = crop;
  if (!IsPositive(aspect) || av_cmp_q(aspect, {1, 1}) == 0 || shown.size() == stated) return;
  if (IsOneOf(container, "mov") ? Mp4LacksPixelAspect(read) : !kReadsContainerCrop) {
    aspect = av_div_q(aspect, av_div_q({shown.width, stated.width}, {shown.height, stated.height}));
  }
}

}  // namespace

std::optional<Rect> ContainerCrop::ApertureFor(Size pictures) const {
  // Some writers state the coded size, and repeat the crop that the decoder has already made.
  const bool applies = stated_size.width >= pictures.width &&
                       stated_size.height >= pictures.height &&
                       shown.x + shown.width <= pictures.width &&
                       shown.y + shown.height <= pictures.height && shown.size() != pictures;
  return applies ? std::optional(shown) : std::nullopt;
}

std::map<int, ContainerCrop> ReadContainerCrops(AVFormatContext& format, const HeaderReader& read) {
  std::map<int, ContainerCrop> crops;
  for (AVStream* stream : std::span(format.streams, format.nb_streams)) {
    if (stream->codecpar->codec_type != AVMEDIA_TYPE_VIDEO ||
        (stream->disposition & AV_DISPOSITION_ATTACHED_PIC) != 0) {
      continue;
    }
    const Size size{stream->codecpar->width, stream->codecpar->height};
    if (const std::optional<Rect> shown = FindCrop(*format.iformat, *stream, read, size)) {
      const ContainerCrop& crop = crops[stream->index] = {size, *shown};
      AllowForCropInAspect(*format.iformat, read, crop, stream->sample_aspect_ratio);
    }
    // Our own readers know only of the first video track.
    if (!kReadsContainerCrop) break;
  }
  return crops;
}

}  // namespace transcoded

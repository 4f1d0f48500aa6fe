#include "codec/media/container_crop.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "codec/media/ffmpeg_versions.h"
#include "codec/plan/units.h"

namespace transcoded::media {
namespace {

using AspectSource = ContainerCrop::AspectSource;

std::optional<plan::Rect> FindCrop(const AVInputFormat& container, const AVStream& stream,
                                   const HeaderReader& read, int earlier_videos, plan::Size size) {
  if (kReadsContainerCrop) return ContainerCropOf(stream, size);
  if (IsOneOf(container, "mov")) return FindMp4Crop(read, earlier_videos, size);
  if (IsOneOf(container, "matroska")) return FindMatroskaCrop(read, earlier_videos, size);
  return std::nullopt;
}

// libavformat takes the pixels' shape from a matrix that stretches one side by over a hundredth.
bool MatrixStretches(const AVStream& stream) {
  int32_t matrix[9];
  const Bytes bytes = StreamSideData(stream, AV_PKT_DATA_DISPLAYMATRIX);
  if (bytes.size() < sizeof matrix) return false;
  std::memcpy(matrix, bytes.data(), sizeof matrix);
  const double down = std::hypot(matrix[1], matrix[4]);
  return std::abs(std::hypot(matrix[0], matrix[3]) - down) > down / 100;
}

AspectSource FindAspectSource(const AVInputFormat& container, const AVStream& stream,
                              const HeaderReader& read, int earlier_videos) {
  if (IsOneOf(container, "matroska")) {
    return kReadsContainerCrop ? AspectSource::kShownSize : AspectSource::kWholeSize;
  }
  const bool worked_out = IsOneOf(container, "mov") && Mp4LacksPixelAspect(read, earlier_videos) &&
                          !MatrixStretches(stream);
  return worked_out ? AspectSource::kWholeSize : AspectSource::kStated;
}

// Standard definition can have columns, and IMX and 1080 can have lines, that are no part of the
// 4:3 or 16:9. Black bars are part of it.
bool HidesBlanking(plan::Size whole, plan::Rect shown) {
  if (whole.height == 1088) return shown.size() == plan::Size{whole.width, 1080};
  return whole.width == 720 && shown.width >= 702 &&
         (shown.height == whole.height || whole.height == 512 || whole.height == 608);
}

}  // namespace

std::optional<plan::Rect> ContainerCrop::ApertureFor(plan::Size pictures) const {
  // Some writers state the coded size, and repeat the crop that the decoder has already made.
  const bool applies = stated_size.width >= pictures.width &&
                       stated_size.height >= pictures.height &&
                       shown.x + shown.width <= pictures.width &&
                       shown.y + shown.height <= pictures.height && shown.size() != pictures;
  return applies ? std::optional(shown) : std::nullopt;
}

ContainerCrop::PixelAspect ContainerCrop::PixelAspectFor(AVRational of_stream,
                                                         AVRational of_pictures) const {
  if (aspect_source == AspectSource::kStated || !IsPositive(of_stream)) return {of_stream};
  const AVRational narrowing =
      av_div_q({shown.width, stated_size.width}, {shown.height, stated_size.height});
  // The size on screen should be that of what is shown, but may include the border, as when a crop
  // was added later.
  const AVRational with_border =
      aspect_source == AspectSource::kWholeSize ? of_stream : av_mul_q(of_stream, narrowing);
  const AVRational without_border = av_div_q(with_border, narrowing);
  const bool pictures_ignore_crop = codec_states_screen_shape && HidesBlanking(stated_size, shown);
  // The pictures' own aspect tells, if it fits one to within a width's rounding to an even number.
  if (!pictures_ignore_crop && IsPositive(of_pictures)) {
    const auto pixels_off = [&](AVRational aspect) {
      return std::abs(av_q2d(aspect) - av_q2d(of_pictures)) * stated_size.width;
    };
    const AVRational nearer = std::ranges::min(without_border, with_border, {}, pixels_off);
    if (pixels_off(nearer) < 2) return {nearer};
  }
  const auto is_square = [](AVRational aspect) { return av_cmp_q(aspect, {1, 1}) == 0; };
  return {.ratio = is_square(with_border) ? with_border : without_border,
          .is_guess = !is_square(without_border) && !is_square(narrowing)};
}

std::map<int, ContainerCrop> ReadContainerCrops(const AVFormatContext& format,
                                                const HeaderReader& read) {
  std::map<int, ContainerCrop> crops;
  int videos = 0;
  for (const AVStream* stream : std::span(format.streams, format.nb_streams)) {
    const AVCodecParameters& video = *stream->codecpar;
    // Cover art is not a track of the header. Chapters' pictures are.
    if (video.codec_type != AVMEDIA_TYPE_VIDEO ||
        (stream->disposition & (AV_DISPOSITION_ATTACHED_PIC | AV_DISPOSITION_TIMED_THUMBNAILS)) ==
            AV_DISPOSITION_ATTACHED_PIC) {
      continue;
    }
    const int earlier_videos = videos++;
    const plan::Size size{video.width, video.height};
    const std::optional<plan::Rect> shown =
        FindCrop(*format.iformat, *stream, read, earlier_videos, size);
    if (!shown) continue;
    crops[stream->index] = {
        .stated_size = size,
        .shown = *shown,
        .aspect_source = FindAspectSource(*format.iformat, *stream, read, earlier_videos),
        .codec_states_screen_shape =
            video.codec_id == AV_CODEC_ID_DVVIDEO || video.codec_id == AV_CODEC_ID_MPEG2VIDEO};
  }
  return crops;
}

}  // namespace transcoded::media

#include "codec/graphics/image.h"

#include <algorithm>
#include <cmath>

#include "base/status_macros.h"
#include "codec/media/describe_video.h"
#include "codec/media/subtitle_file.h"
#include "codec/pixel/resample_filter.h"

extern "C" {
#include <libswscale/swscale.h>
}

namespace transcoded::graphics {
namespace {

constexpr int kLongestImageSide = 4096;

// Scales the rows with the video's own filter. Done twice, that scales both ways.
Image ScaledAndTransposed(const Image& image, int width) {
  const pixel::Filter filter =
      pixel::MakeFilter({image.size.width}, {width}, pixel::Interpolation::kLanczos);
  Image result({image.size.height, width});
  for (int y = 0; y < image.size.height; ++y) {
    for (int x = 0; x < width; ++x) {
      std::array<float, 4> sum{};
      for (int tap = 0; tap < filter.taps; ++tap) {
        const Image::Pixel& from = image.At(filter.first[x] + tap, y);
        const float weight = filter.weights[tap * width + x];
        for (size_t part = 0; part < sum.size(); ++part) sum[part] += weight * from[part];
      }
      const float alpha = std::clamp(sum[Image::kAlpha], 0.0F, Image::kFull);
      for (size_t part = 0; part < sum.size(); ++part)
        result.At(y, x)[part] =
            static_cast<uint16_t>(std::lround(std::clamp(sum[part], 0.0F, alpha)));
    }
  }
  return result;
}

absl::StatusOr<media::AvFramePtr> Decode(const std::string& bytes) {
  const bool png = bytes.starts_with("\x89PNG");
  if (!png && !bytes.starts_with("\xFF\xD8"))
    return Error(kBadInput, "it is not a PNG or JPEG image");
  const media::CodecContextPtr decoder(media::Allocated(
      avcodec_alloc_context3(avcodec_find_decoder(png ? AV_CODEC_ID_PNG : AV_CODEC_ID_MJPEG))));
  decoder->max_pixels = int64_t{kLongestImageSide} * kLongestImageSide;
  decoder->err_recognition = AV_EF_EXPLODE;
  RETURN_IF_ERROR(
      media::CheckAv(avcodec_open2(decoder.get(), nullptr, nullptr), "opening an image decoder"));
  ASSIGN_OR_RETURN(const media::PacketPtr packet,
                   media::PacketOf({reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()}));
  media::AvFramePtr frame = media::NewAvFrame();
  if (avcodec_send_packet(decoder.get(), packet.get()) < 0 ||
      avcodec_receive_frame(decoder.get(), frame.get()) < 0 ||
      std::max(frame->width, frame->height) > kLongestImageSide) {
    return Error(kBadInput, "the image is damaged, or is larger than 4096 pixels a side");
  }
  return frame;
}

Image UprightAndMultiplied(const Image& stored, plan::Orientation orientation) {
  Image image(orientation.Turn(stored.size));
  for (int y = 0; y < image.size.height; ++y) {
    for (int x = 0; x < image.size.width; ++x) {
      const int across = orientation.flip_x ? image.size.width - 1 - x : x;
      const int down = orientation.flip_y ? image.size.height - 1 - y : y;
      Image::Pixel& pixel = image.At(x, y) =
          orientation.transpose ? stored.At(down, across) : stored.At(across, down);
      for (int part = 0; part < Image::kAlpha; ++part)
        pixel[part] = uint32_t{pixel[part]} * pixel[Image::kAlpha] / UINT16_MAX;
    }
  }
  return image;
}

absl::StatusOr<Image> Widen(const AVFrame& frame) {
  const plan::Size size{frame.width, frame.height};
  const media::AvFramePtr narrow = media::NewAvFrame();
  narrow->format = AV_PIX_FMT_RGBA;
  narrow->width = size.width;
  narrow->height = size.height;
  RETURN_IF_ERROR(
      media::CheckAv(av_frame_get_buffer(narrow.get(), 0), "converting an image", kNoCapacity));
  const std::unique_ptr<SwsContext, media::FreeByValue<sws_freeContext>> converter(sws_getContext(
      size.width, size.height, static_cast<AVPixelFormat>(frame.format), size.width, size.height,
      AV_PIX_FMT_RGBA, SWS_BICUBIC | SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT, nullptr, nullptr,
      nullptr));
  if (!converter) return Error(kBadInput, "the image's colours cannot be read");
  RETURN_IF_ERROR(media::CheckAv(sws_scale(converter.get(), frame.data, frame.linesize, 0,
                                           size.height, narrow->data, narrow->linesize),
                                 "converting an image"));
  Image image(size);
  for (int y = 0; y < size.height; ++y) {
    const uint8_t* row = narrow->data[0] + ptrdiff_t{y} * narrow->linesize[0];
    for (int x = 0; x < size.width; ++x) {
      for (uint16_t& part : image.At(x, y)) part = *row++ * 257;
    }
  }
  return image;
}

}  // namespace

void Image::Paint(int x, int y, uint32_t color, float opacity) {
  const uint32_t parts[] = {color >> 16 & 255, color >> 8 & 255, color & 255, 255};
  Pixel& pixel = At(x, y);
  for (size_t part = 0; part < pixel.size(); ++part) {
    pixel[part] = static_cast<uint16_t>(
        std::lround(pixel[part] * (1 - opacity) + parts[part] * 257.0F * opacity));
  }
}

absl::StatusOr<Image> ReadImage(media::ByteSource& file) {
  ASSIGN_OR_RETURN(const std::string bytes, media::ReadSmallFile(file));
  ASSIGN_OR_RETURN(const media::AvFramePtr frame, Decode(bytes));
  ASSIGN_OR_RETURN(const Image stored, Widen(*frame));
  const AVFrameSideData* matrix = av_frame_get_side_data(frame.get(), AV_FRAME_DATA_DISPLAYMATRIX);
  return UprightAndMultiplied(stored, matrix != nullptr
                                          ? media::OrientationOf({matrix->data, matrix->size})
                                          : plan::Orientation{});
}

Image Scaled(const Image& image, plan::Size size) {
  if (size == image.size) return image;
  return ScaledAndTransposed(ScaledAndTransposed(image, size.width), size.height);
}

}  // namespace transcoded::graphics

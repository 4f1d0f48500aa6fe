#include "codec/software/scaler.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"

extern "C" {
#include <libavutil/opt.h>
}

namespace transcoded::software {
namespace {

// Below this, waking the threads costs more than they save.
constexpr int kLeastPixelsForThreads = 640 * 360;

// swscale uses threads only on frames, and would copy one that owns no buffer.
media::AvFramePtr BorrowAsAvFrame(const stage::Picture& picture) {
  media::AvFramePtr frame = media::NewAvFrame();
  frame->format = picture.format;
  frame->width = picture.size.width;
  frame->height = picture.size.height;
  std::ranges::copy(picture.Pointers(), frame->data);
  std::ranges::copy(picture.Pitches(), frame->linesize);
  frame->buf[0] =
      media::Allocated(av_buffer_create(frame->data[0], 0, [](void*, uint8_t*) {}, nullptr, 0));
  return frame;
}

}  // namespace

absl::Status Scaler::Scale(const stage::Picture& source, const stage::Picture& target) {
  return Scale(*BorrowAsAvFrame(source), target);
}

absl::Status Scaler::Scale(const AVFrame& source, const stage::Picture& target) {
  const Setup setup{static_cast<AVPixelFormat>(source.format),
                    {source.width, source.height},
                    target.format,
                    target.size,
                    interpolation_};
  if (setup_ != setup) RETURN_IF_ERROR(Prepare(setup));
  return media::CheckAv(
      ThreadsFor(setup) > 1
          ? sws_scale_frame(context_.get(), BorrowAsAvFrame(target).get(), &source)
          : sws_scale(context_.get(), source.data, source.linesize, 0, source.height,
                      target.Pointers().data(), target.Pitches().data()),
      "scaling a picture");
}

int Scaler::ThreadsFor(const Setup& setup) const {
  const plan::Size from = setup.source_size;
  return from != setup.target_size && from.width * from.height > kLeastPixelsForThreads ? threads_
                                                                                        : 1;
}

absl::Status Scaler::Prepare(const Setup& setup) {
  setup_.reset();
  context_.reset(media::Allocated(sws_alloc_context()));
  const AVPixFmtDescriptor& from = *av_pix_fmt_desc_get(setup.source_format);
  const bool rgb = (from.flags & (AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL)) != 0;
  // swscale takes grey for full range whatever it is told. Equal ranges mean no conversion.
  const int range = !rgb && from.nb_components < 3 ? 1 : 0;
  const std::pair<const char*, int64_t> options[] = {
      {"srcw", setup.source_size.width},
      {"srch", setup.source_size.height},
      {"src_format", setup.source_format},
      {"src_range", range},
      {"dstw", setup.target_size.width},
      {"dsth", setup.target_size.height},
      {"dst_format", setup.target_format},
      {"dst_range", range},
      {"sws_flags",
       (setup.interpolation == pixel::Interpolation::kBicubic ? SWS_BICUBIC : SWS_LANCZOS) |
           (setup.target_format == AV_PIX_FMT_RGB24 ? SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT : 0)},
      {"threads", ThreadsFor(setup)},
      // Chroma lies on the left luma sample.
      {"src_h_chr_pos", 0},
      {"dst_h_chr_pos", 0}};
  for (const auto& [name, value] : options) {
    RETURN_IF_ERROR(media::CheckAv(av_opt_set_int(context_.get(), name, value, 0), name));
  }
  constexpr const char* kDoing = "pictures of this size and format cannot be scaled";
  RETURN_IF_ERROR(
      media::CheckAv(sws_init_context(context_.get(), nullptr, nullptr), kDoing, kBadInput));
  if (rgb) {
    constexpr int kUnity = 1 << 16;
    const int* bt709 = sws_getCoefficients(SWS_CS_ITU709);
    RETURN_IF_ERROR(media::CheckAv(
        sws_setColorspaceDetails(context_.get(), bt709, 0, bt709, 0, 0, kUnity, kUnity), kDoing));
  }
  setup_ = setup;
  return absl::OkStatus();
}

}  // namespace transcoded::software

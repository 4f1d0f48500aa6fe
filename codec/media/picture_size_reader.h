#pragma once

#include <memory>
#include <optional>

#include "codec/media/ffmpeg.h"
#include "codec/plan/geometry.h"

namespace transcoded {

// Reads the cropped size from the headers of a bare H.264 or HEVC stream, without decoding it.
class PictureSizeReader {
 public:
  explicit PictureSizeReader(AVCodecID codec)
      : parser_(Allocated(av_parser_init(codec))),
        context_(Allocated(avcodec_alloc_context3(nullptr))) {
    parser_->flags |= PARSER_FLAG_COMPLETE_FRAMES;
    context_->codec_type = AVMEDIA_TYPE_VIDEO;
    context_->codec_id = codec;
  }

  // Unset when the headers so far do not say.
  std::optional<Size> Read(const AVPacket& keyframe) {
    uint8_t* unused = nullptr;
    int unused_size = 0;
    const int result =
        av_parser_parse2(parser_.get(), context_.get(), &unused, &unused_size, keyframe.data,
                         keyframe.size, AV_NOPTS_VALUE, AV_NOPTS_VALUE, 0);
    if (result < 0 || parser_->width <= 0 || parser_->height <= 0) return std::nullopt;
    return Size{parser_->width, parser_->height};
  }

 private:
  std::unique_ptr<AVCodecParserContext, FreeByValue<av_parser_close>> parser_;
  CodecContextPtr context_;
};

}  // namespace transcoded

#pragma once

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavutil/opt.h>
#include <libavutil/pixdesc.h>
}

#include <memory>

// Owners for libav's objects, and the differences between FFmpeg's versions.

namespace transcoded::sim {

struct LibavDeleter {
  void operator()(AVCodecContext* context) const { avcodec_free_context(&context); }
  void operator()(AVCodecParserContext* parser) const { av_parser_close(parser); }
  void operator()(AVFrame* frame) const { av_frame_free(&frame); }
  void operator()(AVPacket* packet) const { av_packet_free(&packet); }
};

template <typename T>
using Libav = std::unique_ptr<T, LibavDeleter>;

// Added to a context's log levels, so that its messages stay out of the program's own log.
inline constexpr int kSilentLogOffset = 100;

#ifdef AV_FRAME_FLAG_INTERLACED
inline bool IsInterlaced(const AVFrame& frame) { return frame.flags & AV_FRAME_FLAG_INTERLACED; }
inline bool IsTopFieldFirst(const AVFrame& frame) {
  return frame.flags & AV_FRAME_FLAG_TOP_FIELD_FIRST;
}
inline void SetTopFieldFirst(AVFrame& frame) {
  frame.flags |= AV_FRAME_FLAG_INTERLACED | AV_FRAME_FLAG_TOP_FIELD_FIRST;
}
#else
inline bool IsInterlaced(const AVFrame& frame) { return frame.interlaced_frame != 0; }
inline bool IsTopFieldFirst(const AVFrame& frame) { return frame.top_field_first != 0; }
inline void SetTopFieldFirst(AVFrame& frame) { frame.interlaced_frame = frame.top_field_first = 1; }
#endif

}  // namespace transcoded::sim

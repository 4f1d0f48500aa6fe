#pragma once

// Everything that differs between FFmpeg 5.1 and 9.

#include "codec/media/ffmpeg.h"

namespace transcoded {

#if LIBAVFORMAT_VERSION_MAJOR >= 61
using AvioWriteBuffer = const uint8_t*;
#else
using AvioWriteBuffer = uint8_t*;
#endif

// Empty when the stream has none of that type.
Bytes StreamSideData(const AVStream& stream, AVPacketSideDataType type);
void AddStreamSideData(AVStream& stream, AVPacketSideDataType type, Bytes bytes);

bool IsInterlaced(const AVFrame& frame);
bool IsTopFieldFirst(const AVFrame& frame);
int64_t DurationOf(const AVFrame& frame);

}  // namespace transcoded

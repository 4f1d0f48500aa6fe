#pragma once

// Everything that differs between FFmpeg 5.1 and 9.

#include <optional>
#include <vector>

#include "codec/media/ffmpeg.h"
#include "codec/plan/geometry.h"

extern "C" {
#include <libavutil/spherical.h>
}

namespace transcoded::media {

#if LIBAVFORMAT_VERSION_MAJOR >= 61
using AvioWriteBuffer = const uint8_t*;
#else
using AvioWriteBuffer = uint8_t*;
#endif

// FFmpeg 6.1 reads ISO's PCM in MP4, and enhanced FLV. 7.1 reads a container's crop.
inline constexpr bool kReadsIsoPcm = LIBAVFORMAT_VERSION_INT >= AV_VERSION_INT(60, 16, 100);
inline constexpr bool kReadsEnhancedFlv = kReadsIsoPcm;
inline constexpr bool kReadsContainerCrop = LIBAVFORMAT_VERSION_INT >= AV_VERSION_INT(61, 7, 100);

// From 2.3, which came with FFmpeg 7.1, SVT-AV1 counts levels of parallelism, and not cores.
inline constexpr bool kSvtAv1CountsLevels = LIBAVCODEC_VERSION_MAJOR >= 61;

// From 3.1, which came with FFmpeg 8, it has a mode for real time.
inline constexpr bool kSvtAv1HasRealTimeMode = LIBAVCODEC_VERSION_MAJOR >= 62;

// The part of a `size` picture that the container says to show. Unset if it says nothing, or
// without kReadsContainerCrop.
std::optional<plan::Rect> ContainerCropOf(const AVStream& stream, plan::Size size);

// Replaces what the parameters say of that. It does nothing without kReadsContainerCrop.
void SetContainerCrop(AVCodecParameters& video, plan::Size size, std::optional<plan::Rect> crop);

// Whether the container says that the video has further layers, such as MV-HEVC's second view. It
// never does before FFmpeg 7.1.
bool IsMultilayer(const AVStream& stream);

// Whether a projection is only the ordinary, flat one, which FFmpeg 7.1 began to name.
bool IsFlat(const AVSphericalMapping& mapping);

// Whether the side data is the container's crop.
bool IsCrop(AVPacketSideDataType type);

std::vector<AVPacketSideDataType> StreamSideDataTypes(const AVStream& stream);
// Empty when the stream has none of that type.
Bytes StreamSideData(const AVStream& stream, AVPacketSideDataType type);
void AddStreamSideData(AVStream& stream, AVPacketSideDataType type, Bytes bytes);

// Lets a decoder's threads call `get_buffer2` themselves, as they always do from FFmpeg 6 on.
void AllowCallbacksOnAnyThread(AVCodecContext& decoder);

// The frame that comes of the next packet will have this number, which is not zero.
void NumberPacket(AVCodecContext& decoder, AVPacket& packet, int64_t number);
int64_t PacketNumberOf(const AVFrame& frame);
// Before the decoder is opened, for those two.
void AllowPacketNumbers(AVCodecContext& decoder);

bool IsInterlaced(const AVFrame& frame);
bool IsTopFieldFirst(const AVFrame& frame);
int64_t DurationOf(const AVFrame& frame);

}  // namespace transcoded::media

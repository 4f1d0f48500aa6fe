#include "codec/media/ffmpeg_versions.h"

#include <algorithm>
#include <bit>

extern "C" {
#include <libavutil/intreadwrite.h>
}

namespace transcoded::media {

#if LIBAVFORMAT_VERSION_INT >= AV_VERSION_INT(61, 7, 100)

std::optional<plan::Rect> ContainerCropOf(const AVStream& stream, plan::Size size) {
  const Bytes sides = StreamSideData(stream, AV_PKT_DATA_FRAME_CROPPING);
  if (sides.size() < 4 * sizeof(uint32_t)) return std::nullopt;
  return plan::WithoutBorders(size, {.top = AV_RL32(sides.data()),
                                     .bottom = AV_RL32(&sides[4]),
                                     .left = AV_RL32(&sides[8]),
                                     .right = AV_RL32(&sides[12])});
}

void SetContainerCrop(AVCodecParameters& video, plan::Size size, std::optional<plan::Rect> crop) {
  av_packet_side_data_remove(video.coded_side_data, &video.nb_coded_side_data,
                             AV_PKT_DATA_FRAME_CROPPING);
  if (!crop) return;
  uint8_t* sides =
      Allocated(av_packet_side_data_new(&video.coded_side_data, &video.nb_coded_side_data,
                                        AV_PKT_DATA_FRAME_CROPPING, 4 * sizeof(uint32_t), 0))
          ->data;
  AV_WL32(sides, crop->y);
  AV_WL32(sides + 4, size.height - crop->y - crop->height);
  AV_WL32(sides + 8, crop->x);
  AV_WL32(sides + 12, size.width - crop->x - crop->width);
}

bool IsMultilayer(const AVStream& stream) {
  return (stream.disposition & AV_DISPOSITION_MULTILAYER) != 0;
}

bool IsFlat(const AVSphericalMapping& mapping) {
  return mapping.projection == AV_SPHERICAL_RECTILINEAR;
}

bool IsCrop(AVPacketSideDataType type) { return type == AV_PKT_DATA_FRAME_CROPPING; }

#else

std::optional<plan::Rect> ContainerCropOf(const AVStream& /*stream*/, plan::Size /*size*/) {
  return std::nullopt;
}

void SetContainerCrop(AVCodecParameters& /*video*/, plan::Size /*size*/,
                      std::optional<plan::Rect> /*crop*/) {}

bool IsMultilayer(const AVStream& /*stream*/) { return false; }
bool IsFlat(const AVSphericalMapping& /*mapping*/) { return false; }
bool IsCrop(AVPacketSideDataType /*type*/) { return false; }

#endif

#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 30, 100)

std::vector<AVPacketSideDataType> StreamSideDataTypes(const AVStream& stream) {
  std::vector<AVPacketSideDataType> types(stream.codecpar->nb_coded_side_data);
  for (size_t i = 0; i < types.size(); ++i) types[i] = stream.codecpar->coded_side_data[i].type;
  return types;
}

Bytes StreamSideData(const AVStream& stream, AVPacketSideDataType type) {
  const AVPacketSideData* found = av_packet_side_data_get(
      stream.codecpar->coded_side_data, stream.codecpar->nb_coded_side_data, type);
  return found != nullptr ? Bytes(found->data, found->size) : Bytes();
}

void AddStreamSideData(AVStream& stream, AVPacketSideDataType type, Bytes bytes) {
  AVPacketSideData* added = Allocated(av_packet_side_data_new(&stream.codecpar->coded_side_data,
                                                              &stream.codecpar->nb_coded_side_data,
                                                              type, bytes.size(), 0));
  std::copy(bytes.begin(), bytes.end(), added->data);
}

bool IsInterlaced(const AVFrame& frame) { return (frame.flags & AV_FRAME_FLAG_INTERLACED) != 0; }
bool IsTopFieldFirst(const AVFrame& frame) {
  return (frame.flags & AV_FRAME_FLAG_TOP_FIELD_FIRST) != 0;
}
int64_t DurationOf(const AVFrame& frame) { return frame.duration; }

#else

std::vector<AVPacketSideDataType> StreamSideDataTypes(const AVStream& stream) {
  std::vector<AVPacketSideDataType> types(stream.nb_side_data);
  for (size_t i = 0; i < types.size(); ++i) types[i] = stream.side_data[i].type;
  return types;
}

Bytes StreamSideData(const AVStream& stream, AVPacketSideDataType type) {
  size_t size = 0;
  const uint8_t* data = av_stream_get_side_data(&stream, type, &size);
  return data != nullptr ? Bytes(data, size) : Bytes();
}

void AddStreamSideData(AVStream& stream, AVPacketSideDataType type, Bytes bytes) {
  std::copy(bytes.begin(), bytes.end(),
            Allocated(av_stream_new_side_data(&stream, type, bytes.size())));
}

bool IsInterlaced(const AVFrame& frame) { return frame.interlaced_frame != 0; }
bool IsTopFieldFirst(const AVFrame& frame) { return frame.top_field_first != 0; }
#if LIBAVUTIL_VERSION_MAJOR >= 58
int64_t DurationOf(const AVFrame& frame) { return frame.duration; }
#else
int64_t DurationOf(const AVFrame& frame) { return frame.pkt_duration; }
#endif

#endif

void AllowCallbacksOnAnyThread([[maybe_unused]] AVCodecContext& decoder) {
#if LIBAVCODEC_VERSION_MAJOR < 60
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  decoder.thread_safe_callbacks = 1;
#pragma GCC diagnostic pop
#endif
}

#ifdef AV_CODEC_FLAG_COPY_OPAQUE

void NumberPacket(AVCodecContext& /*decoder*/, AVPacket& packet, int64_t number) {
  packet.opaque = std::bit_cast<void*>(number);
}

int64_t PacketNumberOf(const AVFrame& frame) { return std::bit_cast<int64_t>(frame.opaque); }
void AllowPacketNumbers(AVCodecContext& decoder) { decoder.flags |= AV_CODEC_FLAG_COPY_OPAQUE; }

#else

void NumberPacket(AVCodecContext& decoder, AVPacket& /*packet*/, int64_t number) {
  decoder.reordered_opaque = number;
}

int64_t PacketNumberOf(const AVFrame& frame) { return frame.reordered_opaque; }
void AllowPacketNumbers(AVCodecContext& /*decoder*/) {}

#endif

}  // namespace transcoded::media

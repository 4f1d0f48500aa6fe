#include "codec/media/hdr_side_data.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "codec/media/ffmpeg_versions.h"
#include "codec/plan/units.h"

extern "C" {
#include <libavutil/mastering_display_metadata.h>
}

namespace transcoded::media {
namespace {

// PQ can show no more.
constexpr double kBrightestNits = 10000;

template <class T>
std::optional<T> Find(const AVFrame& frame, AVFrameSideDataType in_frame, const AVStream& stream,
                      AVPacketSideDataType in_stream) {
  const AVFrameSideData* own = av_frame_get_side_data(&frame, in_frame);
  const Bytes bytes =
      own != nullptr ? Bytes(own->data, own->size) : StreamSideData(stream, in_stream);
  if (bytes.size() < sizeof(T)) return std::nullopt;
  T value;
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

template <class T>
void Add(const T& value, AVPacketSideDataType type, AVStream& stream) {
  AddStreamSideData(stream, type, {reinterpret_cast<const uint8_t*>(&value), sizeof value});
}

double Bounded(AVRational value, double most) {
  return IsPositive(value) ? std::min(av_q2d(value), most) : 0;
}

void ReadPrimaries(const AVMasteringDisplayMetadata& display, plan::MasteringDisplay& mastering) {
  for (int axis = 0; axis < 2; ++axis) {
    for (int primary = 0; primary < 3; ++primary) {
      mastering.red_green_blue[primary][axis] =
          Bounded(display.display_primaries[primary][axis], 0.9999);
    }
    mastering.white[axis] = Bounded(display.white_point[axis], 0.9999);
  }
}

AVRational InUnitsOf(int denominator, double value) {
  return {static_cast<int>(std::lround(value * denominator)), denominator};
}

}  // namespace

plan::HdrMetadata ReadHdrMetadata(const AVFrame& frame, const AVStream& stream) {
  plan::HdrMetadata metadata;
  const auto display =
      Find<AVMasteringDisplayMetadata>(frame, AV_FRAME_DATA_MASTERING_DISPLAY_METADATA, stream,
                                       AV_PKT_DATA_MASTERING_DISPLAY_METADATA);
  // Newer FFmpeg clears has_primaries or has_luminance when that half is out of range. The other
  // half still counts. Zeros mean unknown.
  if (display) {
    plan::MasteringDisplay& mastering = metadata.mastering.emplace();
    if (display->has_primaries != 0) ReadPrimaries(*display, mastering);
    if (display->has_luminance != 0 && av_q2d(display->max_luminance) <= kBrightestNits) {
      mastering.max_nits = Bounded(display->max_luminance, kBrightestNits);
      mastering.min_nits = Bounded(display->min_luminance, kBrightestNits);
    }
  }
  if (const auto light = Find<AVContentLightMetadata>(frame, AV_FRAME_DATA_CONTENT_LIGHT_LEVEL,
                                                      stream, AV_PKT_DATA_CONTENT_LIGHT_LEVEL)) {
    metadata.light = {static_cast<uint16_t>(light->MaxCLL), static_cast<uint16_t>(light->MaxFALL)};
  }
  return metadata;
}

void AddHdrMetadata(const plan::HdrMetadata& metadata, AVStream& stream) {
  if (const auto& mastering = metadata.mastering) {
    AVMasteringDisplayMetadata display{.min_luminance = InUnitsOf(10000, mastering->min_nits),
                                       .max_luminance = InUnitsOf(10000, mastering->max_nits),
                                       .has_primaries = 1,
                                       .has_luminance = 1};
    for (int axis = 0; axis < 2; ++axis) {
      for (int primary = 0; primary < 3; ++primary) {
        display.display_primaries[primary][axis] =
            InUnitsOf(50000, mastering->red_green_blue[primary][axis]);
      }
      display.white_point[axis] = InUnitsOf(50000, mastering->white[axis]);
    }
    Add(display, AV_PKT_DATA_MASTERING_DISPLAY_METADATA, stream);
  }
  if (const auto& light = metadata.light) {
    Add(AVContentLightMetadata{static_cast<unsigned>(light->max_pixel),
                               static_cast<unsigned>(light->max_frame_average)},
        AV_PKT_DATA_CONTENT_LIGHT_LEVEL, stream);
  }
}

}  // namespace transcoded::media
